name: empty-components
runtime:
  name: python
  options:
    virtualenv: .venv
