---
- name: Use the apt mirror
  when: mirrors_is_named or mirrors_is_bundled
  block:
    - name: Point apt at the mirror
      trainyard_settings:
        name: apt
        files:
          - path: /etc/apt/sources.list.d/trainyard.sources
            content: "{{ lookup('template', 'trainyard.sources.j2') }}"

    - name: Switch to it
      ansible.builtin.include_tasks: switch.yml
      when: mirrors_is_bundled or found.stock_sources | length > 0
