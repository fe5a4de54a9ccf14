from trainyard.cli.app import main

main()
