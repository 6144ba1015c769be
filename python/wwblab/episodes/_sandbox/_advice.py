"""What to do when the sandbox cannot start, by the words of its failure."""

import re

_REMEDIES = {
    r"Unknown option --size": (
        "It needs bubblewrap 0.7.0 or later, to bound a calculation's disk, and Ubuntu 22.04 has "
        "0.6.1. Put a newer bwrap first on the PATH, such as conda-forge's bubblewrap"
    ),
    r"not permitted in setuid mode": (
        "A setuid bwrap cannot bound a calculation's disk. Put one that is not setuid, of version "
        "0.7.0 or later, first on the PATH, and allow unprivileged user namespaces"
    ),
    r"setting up uid map|RTM_NEWADDR": (
        "AppArmor may be restricting user namespaces, as Ubuntu 24.04 does with "
        "kernel.apparmor_restrict_unprivileged_userns=1. Grant userns to bwrap: save "
        "'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' as "
        "/etc/apparmor.d/bwrap, and load it with 'sudo apparmor_parser -r /etc/apparmor.d/bwrap'"
    ),
    r"[Cc]reat\w+ (a )?new namespace": (
        "The kernel refuses bubblewrap a user namespace. Allow unprivileged user namespaces (the "
        "sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone), or in a "
        "container, start it with a seccomp profile that permits them"
    ),
    r"No module named|ImportError|shared librar|maximum number of arguments": (
        "This Python or its NumPy needs files that the sandbox does not mount. Install wwbcore "
        "with pip in a virtual environment of an ordinary Python"
    ),
}
_OTHERWISE = (
    "The sandbox needs Linux and bubblewrap 0.7.0 or later (apt install bubblewrap), with leave to "
    "create user namespaces"
)
_UNCONFINED = "--unconfined, which lets the agent's code read your files and the truth"


def advice(failure: str, for_command: bool) -> str:
    """Return how to get a sandbox after this failure, and how to do without one."""
    remedies = (remedy for words, remedy in _REMEDIES.items() if re.search(words, failure))
    no_tool = "" if for_command else "--calculations 0, which takes the tool away, or "
    return f"{next(remedies, _OTHERWISE)}. Or pass {no_tool}{_UNCONFINED}. The record keeps that"
