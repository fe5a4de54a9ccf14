"""Text that YAML, Pulumi, Kubernetes or a shell might take for something else."""

from hypothesis import strategies as st

TEXTS = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12) | st.sampled_from(
    [
        "1.30",
        "3e-4",
        "0755",
        "yes",
        "n",
        "null",
        "~",
        "2024-01-02",
        "$(A)",
        "$$",
        "{{ x }}",
        "a: b",
        "#",
        " a",
        "<<",
        "=",
    ]
)
