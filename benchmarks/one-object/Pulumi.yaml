name: one-object
runtime:
  name: python
  options:
    virtualenv: .venv
plugins:
  providers:
    - name: kubernetes
      path: provider
      version: 4.25.0
