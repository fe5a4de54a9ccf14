---
users_with_sudo: "{{ cluster.users | dict2items | selectattr('value.sudo') | map(attribute='key') | sort }}"
