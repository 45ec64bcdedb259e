class Refusal(Exception):
    """What the user has named or asked for cannot be done."""

    def __init__(self, finding: str, remedy: str) -> None:
        super().__init__(finding)
        self.remedy = remedy
