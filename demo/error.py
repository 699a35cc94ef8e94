"""The one error of the namespaces and the guest."""


class LabError(Exception):
    """The rig failed, or a command that it had to run."""
