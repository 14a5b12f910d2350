"""Pick a file to open."""

from pathlib import Path

from textual_fspicker import FileOpen, Filters

SUFFIXES = (".onnx", ".json", ".onnxtxt", ".textproto", ".txtpb", ".pbtxt")


class ModelPicker(FileOpen):
    def __init__(self, folder: Path, title: str = "Open a model, or a saved plan or profile") -> None:
        filters = Filters(("Models", lambda path: path.suffix.lower() in SUFFIXES), ("All files", lambda _: True))
        super().__init__(folder, title, filters=filters)
