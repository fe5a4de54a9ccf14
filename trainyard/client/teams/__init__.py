"""Teams on a shared cluster: their members' access, namespaces, admission policies, queues and registry."""
