"""How many replies are in progress at once: fewer after running out of memory, and then more again."""

_FIRST_PATIENCE, _MOST_PATIENCE = 16, 1024


class Batch:
    def __init__(self, size: int) -> None:
        self.size = self.full = size
        self._patience = _FIRST_PATIENCE  # replies between two doublings
        self._answered = 0
        self._has_grown = False

    def note_reply(self) -> None:
        self._answered += 1
        if self.size < self.full and self._answered >= self._patience:
            self.size, self._answered, self._has_grown = min(2 * self.size, self.full), 0, True

    def halve(self) -> None:
        # Each failure costs a batch's work, so a size that keeps failing is tried ever more rarely.
        if self._has_grown:
            self._patience = min(2 * self._patience, _MOST_PATIENCE)
        self.size, self._answered, self._has_grown = self.size // 2, 0, False
