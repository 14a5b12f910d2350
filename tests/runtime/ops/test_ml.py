"""ai.onnx.ml ops against ONNX Runtime."""

import numpy as np

from tests.runtime.ops.support import case, each, f32, floats, i64

ROWS = floats(12, 2)
GAPPY = np.vstack([ROWS, f32(np.nan, 0.5, 0, np.nan).reshape(2, 2)])
WORDS = np.array(["b", "z", "a"], object)
TWO_TREES = """
    nodes_treeids=[0, 0, 0, 0, 0, 1, 1, 1], nodes_nodeids=[0, 1, 2, 3, 4, 0, 1, 2],
    nodes_featureids=[0, 1, 0, 0, 0, 1, 0, 0],
    nodes_modes=["BRANCH_LEQ", "BRANCH_GT", "LEAF", "LEAF", "LEAF", "BRANCH_LT", "LEAF", "LEAF"],
    nodes_values=[0.0, 0.3, 0.0, 0.0, 0.0, 0.5, 0.0, 0.0], nodes_missing_value_tracks_true=[1, 0, 0, 0, 0, 0, 0, 0],
    nodes_truenodeids=[1, 3, 0, 0, 0, 1, 0, 0], nodes_falsenodeids=[2, 4, 0, 0, 0, 2, 0, 0]
"""
WEIGHTS = [0.1, 0.5, 0.3, 0.15, 0.45]


def ml(text, *inputs, **options):
    return case(text.replace(" = ", " = ai.onnx.ml.", 1), *inputs, **options)


def trees(head, kind, targets, weights):
    votes = f"{kind}_treeids=[0, 0, 0, 1, 1], {kind}_nodeids=[2, 3, 4, 1, 2], {kind}_ids={targets}"
    return ml(f"{head}, {TWO_TREES}, {votes}, {kind}_weights={weights}>", GAPPY)


TREES = [
    *(
        trees(
            f'y = TreeEnsembleRegressor<n_targets=2, base_values=[1.0, 2.0], aggregate_function="{how}"',
            "target",
            [0, 0, 0, 1, 1],
            WEIGHTS,
        )
        for how in ("SUM", "AVERAGE", "MIN", "MAX")
    ),
    *(
        trees(
            f'y, z = TreeEnsembleClassifier<classlabels_strings=["a", "b", "c"], post_transform="{how}"',
            "class",
            [0, 1, 2, 2, 1],
            WEIGHTS,
        )
        for how in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO")
    ),
    *(
        trees(
            f'y, z = TreeEnsembleClassifier<classlabels_int64s=[3, 7], base_values=[0.02], post_transform="{how}"',
            "class",
            [0] * 5,
            weights,
        )
        for how in ("NONE", "LOGISTIC")
        for weights in (WEIGHTS, [0.1, -0.5, 0.3, -0.2, 0.4])
    ),
]

OTHERS = [
    ml("y = LinearRegressor<targets=2, coefficients=[1.0, 2.0, -3.0, 0.5], intercepts=[0.1, 0.2]>", ROWS),
    ml(
        'y = LinearRegressor<coefficients=[0.1, 0.05], intercepts=[0.5], post_transform="PROBIT">', ROWS, tolerance=2e-3
    ),
    ml(
        "y, z = LinearClassifier<classlabels_ints=[3, 7], coefficients=[1.0, 2.0], intercepts=[0.1],"
        ' post_transform="LOGISTIC">',
        ROWS,
    ),
    ml(
        'y, z = LinearClassifier<classlabels_strings=["a", "b"], coefficients=[1.0, 2.0, -3.0, 0.5],'
        ' intercepts=[0.1, 0.2], post_transform="SOFTMAX">',
        ROWS,
    ),
    ml("y = Scaler<offset=[1.0, 2.0], scale=[0.5, 3.0]>", ROWS),
    *(ml(f'y = Normalizer<norm="{norm}">', ROWS) for norm in ("MAX", "L1", "L2")),
    ml("y = Imputer<imputed_value_floats=[4.0, 5.0], replaced_value_float=nan>", GAPPY),
    ml("y = FeatureVectorizer<inputdimensions=[1, 3]>", ROWS, ROWS),
    ml("y = ArrayFeatureExtractor", floats(4), i64(3, 0)),
    ml('y = OneHotEncoder<cats_strings=["a", "b"]>', WORDS),
    ml('y = CategoryMapper<cats_strings=["a", "b"], cats_int64s=[4, 5]>', WORDS),
    ml('y = LabelEncoder<keys_int64s=[1, 2], values_strings=["a", "b"]>', i64(2, 9, 1)),
    ml('y = ZipMap<classlabels_strings=["a", "b"]>', ROWS),
]


@each(TREES + OTHERS)
def test_matches_onnxruntime(case):
    case.assert_matches_onnxruntime()
