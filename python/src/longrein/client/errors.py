class ApiError(Exception):
    def __init__(self, status: int, code: str, detail: str, hint: str) -> None:
        super().__init__(status, code, detail, hint)
        self.status, self.code, self.detail, self.hint = status, code, detail, hint

    def __str__(self) -> str:
        return f"{self.detail}\nHint: {self.hint}"
