---
kubelet_images: "{{ 'control_images' if is_control else 'worker_images' }}"
