---
# The host's own toolkit is never used. Before version 1.18, or in its legacy mode, it gives a pod devices that runc
# does not know of, and the pod loses them at systemd's next reload.
- name: Install the container toolkit
  ansible.builtin.import_role:
    name: archive
  vars:
    archive_name: nvidia_toolkit
    archive_command: mkdir -p {{ nvidia_toolkit_folder }} && tar --extract --zstd --directory={{ nvidia_toolkit_folder }}

# An earlier release unpacked the same archive into /usr/local/bin. Its running pods still call the programs there.
- name: Copy a toolkit that is installed already
  ansible.builtin.command:
    cmd: install -D --target-directory={{ nvidia_toolkit_folder }} /usr/local/bin/nvidia-container-runtime /usr/local/bin/nvidia-ctk
    creates: "{{ nvidia_toolkit_folder }}/nvidia-ctk"
  when: "'nvidia_toolkit' in found.archives and not found.has_nvidia_toolkit"
