from trainyard.resources import deploy

deploy()
