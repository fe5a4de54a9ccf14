---
yarn_share_mebibytes: "{{ yarn.share.mebibytes or (found.mebibytes * yarn.share.by_default) | int }}"
yarn_share_cores: "{{ yarn.share.cores or [1, (found.cores * yarn.share.by_default) | int] | max }}"
