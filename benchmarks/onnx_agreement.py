"""How often the exported model, under ONNX Runtime, names the class that `predict` names.

python benchmarks/onnx_agreement.py RUN IMAGES
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
from PIL import Image, ImageOps

import labelsift

COUNT = 1000


def pixels(file, steps):
    """As the manual tells users to, with nothing from labelsift."""
    image, box = ImageOps.exif_transpose(Image.open(file)).convert("RGB"), None
    if steps["crop_share"]:
        (w, h), side = image.size, min(image.size) * steps["crop_share"]
        box = (w - side) / 2, (h - side) / 2, (w + side) / 2, (h + side) / 2
    square = image.resize((steps["size"],) * 2, Image.Resampling[steps["resample"].upper()], box)
    return np.array(square).transpose(2, 0, 1)[None]


if __name__ == "__main__":
    run, images = labelsift.load(sys.argv[1]), Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as folder:
        run.export(file := Path(folder, "model.onnx"), format="onnx")
        session = onnxruntime.InferenceSession(file)
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    attribute, classes = next(iter(about["classes"].items()))
    expected = run.predict(images).query("attribute == @attribute").sample(COUNT, random_state=0)
    found = [
        classes[session.run(None, {"image": pixels(path, about["preprocessing"])})[0].argmax()]
        for path in images / expected["path"]
    ]
    print(f"The same class for {(expected['prediction'] == found).sum()} of {COUNT} images")
