"""How an audit says that the database disagrees with the trail."""


class Differs(Exception):
    def __init__(self, what: str, event: int | None = None) -> None:
        where = f"event {event}" if event else "the trail"
        super().__init__(f"{what} in the database does not agree with {where}.")
        self.event = event
