---
mirrors_system: "{{ found.system.id }}-{{ found.system.version_id }}"
mirrors_folder: /var/lib/trainyard/packages
mirrors_is_named: "{{ cluster.mirrors['ubuntu' if found.system.id == 'ubuntu' else 'apt'] is not none }}"
mirrors_is_bundled: "{{ not mirrors_is_named and mirrors_system in archives }}"
