---
- name: Send apt through the proxy, and trust its authority
  trainyard_settings:
    name: proxy
    files:
      - path: /etc/apt/apt.conf.d/90trainyard-proxy
        content: "{{ lookup('template', 'apt.conf.j2') }}"
      - path: /usr/local/share/ca-certificates/trainyard-proxy.crt
        content: "{{ proxy.authority }}"
    # A host that lacks the program gets it with the packages, and it then finds the file.
    command: &proxy_trust [sh, -c, "! command -v update-ca-certificates || update-ca-certificates --fresh"]
    optional: true
  when: proxy is not none

- name: Stop using a proxy that is no longer declared
  trainyard_settings:
    name: proxy
    remove: true
    command: *proxy_trust
  when: proxy is none and 'proxy' in found.options

- name: Log in to the proxy
  ansible.builtin.import_tasks: login.yml
  when: proxy is not none and 'login' in proxy

- name: Forget a login that is no longer declared
  trainyard_settings:
    name: proxy-login
    remove: true
  when: (proxy is none or 'login' not in proxy) and 'proxy-login' in found.options
