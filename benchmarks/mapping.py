"""Whole mapping commands beside geo-inference, and from ten megapixels to a gigapixel.

    python benchmarks/mapping.py HERAULT --model default/model.ttm --unet unet/model.ttm --peer PEER_PYTHON

PEER_PYTHON is the interpreter of an environment with geo-inference 3.2.4. Train the U-Net with
`--set network=unet`; the peer is given its weights.
"""

import argparse
import tempfile
import time
from pathlib import Path

from measuring import last_number, measure, processor, row, run_step, step, terratutor

SIDE = 5120
PEER_SETTINGS = {"defaults": (1024, 0), "2 workers": (1024, 2), "2 workers, 512 px": (512, 2)}
SCENES = {"10 Mpx": (3200, 3200), "26 Mpx": (SIDE, SIDE), "105 Mpx": (2 * SIDE, 2 * SIDE)}
GIGAPIXELS = {"1 Gpx, wide": (SIDE, 40 * SIDE), "1 Gpx, tall": (40 * SIDE, SIDE)}


def make_scene(herault, folder):
    """Real sheets side by side at their own 0.4 m, as a tiled, deflated GeoTIFF; and one patch of it."""
    import numpy as np
    import rasterio

    sheets = []
    for path in sorted(Path(herault).glob("*/images/*.tif")):
        with rasterio.open(path) as file:
            pixels = file.read([1, 2, 3])
            sheets.append((pixels if file.width > file.height else np.rot90(pixels, axes=(1, 2)))[:, :512])
            place = {"crs": file.crs, "transform": file.transform}
    ribbon = np.concatenate(sheets * 2, axis=2)[:, :, : 10 * SIDE]
    scene = np.concatenate(np.split(ribbon, 10, axis=2), axis=1)
    for name, side in (("scene.tif", SIDE), ("patch.tif", 512)):
        layout = {"dtype": "uint8", "tiled": True, "compress": "deflate", **place}
        with rasterio.open(Path(folder, name), "w", "GTiff", side, side, 3, **layout) as file:
            file.write(scene[:, :side, :side])


def repeated(folder, height, width):
    """The scene again and again, as a VRT. Every copy is decoded anew: GDAL's cache is a fifth of one."""
    size = f'xSize="{SIDE}" ySize="{SIDE}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}"><ColorInterp>{colour}</ColorInterp>'
        + "".join(
            f"<SimpleSource><SourceFilename>{folder / 'scene.tif'}</SourceFilename><SourceBand>{band}</SourceBand>"
            f'<SrcRect xOff="0" yOff="0" {size}/><DstRect xOff="{x}" yOff="{y}" {size}/></SimpleSource>'
            for y in range(0, height, SIDE)
            for x in range(0, width, SIDE)
        )
        + "</VRTRasterBand>"
        for band, colour in enumerate(("Red", "Green", "Blue"), 1)
    )
    place = "<SRS>EPSG:2154</SRS><GeoTransform>700000, 0.4, 0, 6300000, 0, -0.4</GeoTransform>"
    path = folder / f"{height}x{width}.vrt"
    path.write_text(f'<VRTDataset rasterXSize="{width}" rasterYSize="{height}">{place}{bands}</VRTDataset>')
    return path


def trace_for_peer(model, target):
    import torch

    from terratutor.model.file import open_model
    from terratutor.networks.catalogue import load_network

    class FromBytes(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = load_network(open_model(model))

        def forward(self, image):
            return self.network({"image": image.float()})["logits"]

    torch.jit.trace(FromBytes().eval(), torch.zeros(1, 3, 256, 256, dtype=torch.uint8)).save(target)
    print(len(open_model(model).card.legend))


def run_peer(model, image, folder, classes, patch, workers):
    from geo_inference.geo_inference import GeoInference

    mapper = GeoInference(model=model, work_dir=folder, device="cpu", num_classes=int(classes))
    mapper(inference_input=image, patch_size=int(patch), workers=int(workers))


def network_alone(model, engine):
    """Seconds a megapixel for the runtime on tiles in memory, with no margins, at its best tile size."""
    import numpy as np

    from terratutor.machine import cores
    from terratutor.mapping.runtime import CPU_ENGINES
    from terratutor.model.file import open_model
    from terratutor.threads import ahead

    run, rates = CPU_ENGINES[engine].open(open_model(model), cores(), 2), []
    for side in (512, 1024):
        tile = {"image": np.random.default_rng(0).uniform(0, 255, (1, 3, side, side)).astype(np.float32)}
        for count in (2, 24 * 1024**2 // side**2):  # the first round warms it up
            start = time.perf_counter()
            for _ in ahead(run, [tile] * count, 2):
                pass
        rates.append((time.perf_counter() - start) / (count * side**2 / 1e6))
    print(min(rates))


def agreement(model, image, tiled):
    """The share of pixels on which a tiled map equals one pass over the whole image."""
    import numpy as np
    import rasterio

    from terratutor.machine import cores
    from terratutor.mapping.runtime import OnnxRuntime
    from terratutor.mapping.upsampling import ringed, upsample_classes
    from terratutor.model.file import open_model

    model = open_model(model)
    with rasterio.open(image) as source, rasterio.open(tiled) as result:
        logits = OnnxRuntime().open(model, cores(), 1)({"image": source.read(out_dtype=np.float32)[None]})
        stride = model.card.geometry.stride
        whole = model.card.legend.code_table()[upsample_classes(ringed(logits), stride, stride)]
        print((whole == result.read(1)).mean())


def tiled_and_whole_miou(model, herault):
    import terratutor
    from terratutor.mapping.tiling import Tiling

    for name in ("tiled", "in one pass"):
        scores = terratutor.evaluate(model, Path(herault, "dataset.yaml"), precision="fp32")
        print(f"Test mIoU {name}: {scores.miou:.4f}")
        Tiling.choose = lambda geometry, *_: Tiling(4096, 64, geometry.multiple, geometry.stride)


def predict(model, image, folder, *options, repeats=1):
    cost = measure(terratutor("predict", model, image, "-o", folder / "map.tif", "--overwrite", *options), repeats)
    return cost, cost.output.partition("Mapped with ")[2].partition(".")[0]


def beside_peer(arguments, folder):
    scene, traced = folder / "scene.tif", folder / "unet.pt"
    classes = int(last_number(measure(step(__file__, "trace_for_peer", arguments.unet, traced))))
    peers = {}
    row("Command", "Seconds", "Peak MB", "× defaults", "× fastest")
    for name, settings in list(PEER_SETTINGS.items())[: 1 if arguments.quick else None]:
        peers[name] = measure(
            step(__file__, "run_peer", traced, scene, folder, classes, *settings, python=arguments.peer)
        )
        row(f"geo-inference, U-Net, {name}", f"{peers[name].seconds:.1f}", f"{peers[name].megabytes:.0f}", "", "")
    for name, model in (("U-Net", arguments.unet), ("default model", arguments.model)):
        for precision in ("auto", "fp32", "int8"):
            cost, engine = predict(
                model, scene, folder, "--precision", precision, repeats=1 if precision == "fp32" else 3
            )
            ratios = (f"{peer.seconds / cost.seconds:.1f}" for peer in (peers["defaults"], min(peers.values())))
            row(f"terratutor, {name}, {precision} ({engine})", f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}", *ratios)


def at_scale(arguments, folder):
    row("Scene", "Seconds", "s/Mpx", "× network alone", "Peak MB")
    for name, (height, width) in (SCENES if arguments.quick else SCENES | GIGAPIXELS).items():
        cost, engine = predict(
            arguments.model, repeated(folder, height, width), folder, repeats=3 if height * width < 1e8 else 1
        )
        alone = last_number(measure(step(__file__, "network_alone", arguments.model, engine)))
        rate = cost.seconds / (height * width / 1e6)
        row(f"{name} ({engine})", f"{cost.seconds:.2f}", f"{rate:.4f}", f"{rate / alone:.2f}", f"{cost.megabytes:.0f}")
    for name, image in (("512 px patch", folder / "patch.tif"), ("The town", arguments.herault / "town_20cm.tif")):
        cost, engine = predict(arguments.model, image, folder, repeats=3)
        row(f"{name} ({engine})", f"{cost.seconds:.2f}", "", "", f"{cost.megabytes:.0f}")
    predict(arguments.model, folder / "scene.tif", folder, "--precision", "fp32")
    same = last_number(measure(step(__file__, "agreement", arguments.model, folder / "scene.tif", folder / "map.tif")))
    print(f"Tiled fp32 agrees with one pass on {same:.3%} of pixels.")
    print(measure(step(__file__, "tiled_and_whole_miou", arguments.model, arguments.herault)).output)


if __name__ == "__main__":
    run_step(globals())
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("herault", type=Path)
    parser.add_argument("--model", required=True)
    parser.add_argument("--unet")
    parser.add_argument("--peer")
    parser.add_argument(
        "--quick", action="store_true", help="leave out the gigapixels, and all but the peer's defaults"
    )
    arguments = parser.parse_args()
    print(processor())
    with tempfile.TemporaryDirectory() as scratch:
        measure(step(__file__, "make_scene", arguments.herault, scratch))
        if arguments.peer and arguments.unet:
            beside_peer(arguments, Path(scratch))
        at_scale(arguments, Path(scratch))
