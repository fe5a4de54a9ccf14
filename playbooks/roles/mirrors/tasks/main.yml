---
- name: Use the apt mirror
  when: cluster.mirrors['ubuntu' if found.system.id == 'ubuntu' else 'apt'] is not none
  block:
    - name: Point apt at the mirror
      trainyard_settings:
        name: apt
        files:
          - path: /etc/apt/sources.list.d/trainyard.sources
            content: "{{ lookup('template', 'trainyard.sources.j2') }}"

    # A closed site cannot reach them, and one failing source fails every update.
    - name: Set the stock sources aside
      ansible.builtin.command:
        argv: [mv, --backup=numbered, "{{ item }}", "{{ item }}.disabled"]
        removes: "{{ item }}"
      loop: "{{ found.stock_sources }}"
