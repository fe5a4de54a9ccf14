---
- name: Bring the bundle's packages
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: "{{ mirrors_system }}"
    archive_command: rm -rf {{ mirrors_folder }} && mkdir {{ mirrors_folder }} && tar --extract --no-same-owner --directory={{ mirrors_folder }}
  when: mirrors_is_bundled

# A closed site cannot reach them, and one failing source fails every update.
- name: Set the stock sources aside
  ansible.builtin.command:
    argv: [mv, --backup=numbered, "{{ item }}", "{{ item }}.disabled"]
    removes: "{{ item }}"
  loop: "{{ found.stock_sources }}"
