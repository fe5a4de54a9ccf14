"""Which licence a package states."""

import re
from email.parser import HeaderParser

_BY_WORDING = {
    "Apache-2.0": r"Apache License,?\s+Version 2",
    "MPL-2.0": r"Mozilla Public License,? [Vv]ersion 2",
    "MIT": r"Permission is hereby granted, free of charge",
    "BSD-3-Clause": r"(?s)Redistribution and use in source and binary.*endorse or promote",
    "BSD-2-Clause": r"(?s)\A(?!.*endorse or promote).*Redistribution and use in source and binary",
    "ISC": r"Permission to use, copy, modify, and(/or)? distribute this software for any",
}


def by_wording(text: str) -> list[str]:
    """Returns the SPDX names of the licences whose wording occurs in the text."""
    plain = " ".join(text.split())
    return [name for name, pattern in _BY_WORDING.items() if re.search(pattern, plain)]


def of_debian(notice: str) -> list[str]:
    """Returns the licences in a Debian `copyright` file, which in older packages is free-form text."""
    named = re.findall(r"(?m)^License: *(\S.*?)\s*$", notice) or re.findall(r"common-licenses/([-\w.]*\w)", notice)
    return sorted(set(named)) or by_wording(notice)


def of_wheel(metadata: str) -> list[str]:
    """Returns the licences that a wheel's METADATA states."""
    fields = HeaderParser().parsestr(metadata)
    classes = [each.rpartition(" :: ")[2] for each in fields.get_all("Classifier", []) if each.startswith("License")]
    text = fields.get("License-Expression") or fields.get("License") or ""
    return [text] if 0 < len(text) < 80 else classes or by_wording(text)
