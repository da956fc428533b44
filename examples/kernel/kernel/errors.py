class Refused(Exception):
    """The kernel did not do it, and its state is as it was."""


class StaleToken(Refused):
    pass


class PreconditionFailed(Refused):
    pass


class ActuatorFailed(Refused):
    pass


class Tampered(Refused):
    pass


class WrongAuthority(Refused):
    pass
