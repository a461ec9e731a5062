"""A detector with the layer shapes of YOLO11n. With 80 classes it has the same 2.6 million parameters."""

import torch
from torch import nn
from torch.nn import functional

DISTANCE_BIN_COUNT = 16
STRIDES = (8, 16, 32)


def build_convolution(inputs, outputs, kernel=1, stride=1, groups=1, activate=True):
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs, momentum=None), nn.SiLU() if activate else nn.Identity())


class Residual(nn.Sequential):
    def forward(self, features):
        return features + super().forward(features)


def build_bottleneck(channels, hidden):
    return Residual(build_convolution(channels, hidden, 3), build_convolution(hidden, channels, 3))


class TwoBranchBlock(nn.Module):
    """Two bottlenecks beside a 1 x 1 shortcut, each at half the width."""

    def __init__(self, channels):
        super().__init__()
        half = channels // 2
        self.deep = nn.Sequential(build_convolution(channels, half), *(build_bottleneck(half, half) for _ in range(2)))
        self.shortcut, self.fuse = build_convolution(channels, half), build_convolution(channels, channels)

    def forward(self, features):
        return self.fuse(torch.cat([self.deep(features), self.shortcut(features)], 1))


class SplitBlock(nn.Module):
    """Transforms half of the channels, and fuses the result with both halves."""

    def __init__(self, inputs, outputs, hidden, is_deep=False):
        super().__init__()
        self.expand, self.fuse = build_convolution(inputs, 2 * hidden), build_convolution(3 * hidden, outputs)
        self.transform = TwoBranchBlock(hidden) if is_deep else build_bottleneck(hidden, hidden // 2)

    def forward(self, features):
        halves = self.expand(features).chunk(2, 1)
        return self.fuse(torch.cat([*halves, self.transform(halves[1])], 1))


class PyramidPooling(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.reduce, self.fuse = build_convolution(channels, channels // 2), build_convolution(2 * channels, channels)

    def forward(self, features):
        levels = [self.reduce(features)]
        for _ in range(3):
            levels.append(functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.fuse(torch.cat(levels, 1))


class AttentionBlock(nn.Module):
    """Self-attention with two heads on half of 256 channels."""

    def __init__(self):
        super().__init__()
        self.expand, self.fuse = build_convolution(256, 256), build_convolution(256, 256)
        self.projections = build_convolution(128, 256, activate=False)
        self.position = build_convolution(128, 128, 3, groups=128, activate=False)
        self.output = build_convolution(128, 128, activate=False)
        self.feed_forward = Residual(build_convolution(128, 256), build_convolution(256, 128, activate=False))

    def forward(self, features):
        bypass, features = self.expand(features).chunk(2, 1)
        queries, keys, values = self.projections(features).reshape(1, 2, 128, -1).split([32, 32, 64], 2)
        weights = (queries.transpose(2, 3) @ keys / 32**0.5).softmax(-1)
        attended = (values @ weights.transpose(2, 3)).reshape_as(features) + self.position(values.reshape_as(features))
        return self.fuse(torch.cat([bypass, self.feed_forward(features + self.output(attended))], 1))


def build_box_head(channels):
    layers = build_convolution(channels, 64, 3), build_convolution(64, 64, 3)
    return nn.Sequential(*layers, nn.Conv2d(64, 4 * DISTANCE_BIN_COUNT, 1))


def build_class_head(channels, class_count):
    hidden, layers = max(64, class_count), []
    for inputs in (channels, hidden):
        layers += [build_convolution(inputs, inputs, 3, groups=inputs), build_convolution(inputs, hidden)]
    return nn.Sequential(*layers, nn.Conv2d(hidden, class_count, 1))


class YoloPeer(nn.Module):
    def __init__(self, class_count):
        super().__init__()
        self.to_stride_8 = nn.Sequential(
            build_convolution(3, 16, 3, 2),
            build_convolution(16, 32, 3, 2),
            SplitBlock(32, 64, 16),
            build_convolution(64, 64, 3, 2),
            SplitBlock(64, 128, 32),
        )
        self.to_stride_16 = nn.Sequential(build_convolution(128, 128, 3, 2), SplitBlock(128, 128, 64, True))
        self.to_stride_32 = nn.Sequential(
            build_convolution(128, 256, 3, 2), SplitBlock(256, 256, 128, True), PyramidPooling(256), AttentionBlock()
        )
        self.top_down = nn.ModuleList([SplitBlock(384, 128, 64), SplitBlock(256, 64, 32)])
        self.downsample = nn.ModuleList(build_convolution(channels, channels, 3, 2) for channels in (64, 128))
        self.bottom_up = nn.ModuleList([SplitBlock(192, 128, 64), SplitBlock(384, 256, 128, True)])
        self.box_heads = nn.ModuleList(build_box_head(channels) for channels in (64, 128, 256))
        self.class_heads = nn.ModuleList(build_class_head(channels, class_count) for channels in (64, 128, 256))

    def forward(self, image):
        """Map (1, 3, side, side) to a row an anchor of left, top, width and height, and one of class scores."""
        fine = self.to_stride_8(image)
        medium = self.to_stride_16(fine)
        coarse = self.to_stride_32(medium)
        medium = self.top_down[0](torch.cat([functional.interpolate(coarse, scale_factor=2), medium], 1))
        fine = self.top_down[1](torch.cat([functional.interpolate(medium, scale_factor=2), fine], 1))
        medium = self.bottom_up[0](torch.cat([self.downsample[0](fine), medium], 1))
        coarse = self.bottom_up[1](torch.cat([self.downsample[1](medium), coarse], 1))
        boxes, scores = [], []
        levels = zip((fine, medium, coarse), STRIDES, self.box_heads, self.class_heads, strict=True)
        for features, stride, box_head, class_head in levels:
            steps = torch.arange(features.shape[-1]) + 0.5
            centres = torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1)
            bins = box_head(features).reshape(4, DISTANCE_BIN_COUNT, -1).softmax(1)
            before, after = (torch.arange(float(DISTANCE_BIN_COUNT)) @ bins).chunk(2)
            boxes.append(torch.cat([centres - before, before + after]) * stride)
            scores.append(class_head(features).flatten(2)[0].sigmoid())
        return torch.cat(boxes, 1).T, torch.cat(scores, 1).T
