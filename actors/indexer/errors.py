from actors.upkeep.errors import Trouble

NotesError = Trouble
