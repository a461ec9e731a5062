"""Every type of network, at a size that trains in seconds."""

from roadsight.training.recipes import make_recipe

GRADES = ["sound", "fair", "bad"]
TRANSFORMER = {"backbone": "vit_tiny_patch16_224", "blocks": 2, "image_px": 64}
RESNET = {"base": "paper", "backbone": "resnet10t", "image_px": 64, "learning_rate": 0.003}
CASCADE = {"base": "paper", "backbone": "resnet10t", "unet_encoder": "resnet10t", "window_px": 64, "mask_px": 64}
SMALL_RECIPES = {
    "pavement fast": {"image_px": 64, "epochs": 8},
    "pavement sparse": {"network": "dense", "image_px": 64, "epochs": 8, "sparse_module": True, "l1_weight": 1e-4},
    "pavement paper": {"base": "paper", "backbone": "hrnet_w18_small", "image_px": 64},
    "pavement plain": {"base": "paper", "network": "plain", "backbone": "resnet10t", "image_px": 64},
    "joints fast": {"batch_size": 2},
    "joints paper": CASCADE | {"batch_size": 2, "learning_rate": 1e-3},
    "grade fast": {"backbone": "vit_tiny_patch16_224", "image_px": 64, "epochs": 12},
    "grade tokens": TRANSFORMER | {"network": "tokens", "epochs": 12},
    "grade paper": RESNET,
    "grade abn": RESNET | {"network": "abn"},
    "grade plain": RESNET | {"network": "plain"},
    "encoder fast": TRANSFORMER | {"epochs": 1},
    "encoder paper": RESNET | {"epochs": 1},
}


def build_small_recipe(name, **changes):
    common = {"pretrained": False, "epochs": 4, "batch_size": 8, "int8": False, "least_samples": 0}
    return make_recipe(name.split()[0], common | SMALL_RECIPES[name] | changes, name)
