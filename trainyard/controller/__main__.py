from trainyard.controller.loop import main

main()
