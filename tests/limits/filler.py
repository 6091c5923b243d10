"""An actor whose replies are as large as asked, and cost it nothing."""

from actors.runtime import connection_file
from bus import Actor, Effect, Model, Operation, Place, Role, handles


class Size(Model):
    size: int


FILL = Operation("fill", "That many letters.", Size, str, Effect.READ, route="GET /api/fill")


class Filler(Actor):
    @handles(FILL)
    def fill(self, request):
        return "x" * request.size


if __name__ == "__main__":
    Filler(Place("filler", connection_file(), Role.ACTOR)).run()
