"""scikit-learn's own checks of its Array API support, on remote arrays."""

import functools
import os
import warnings

import linalgd
import numpy as np
import pytest
from linalgd import array_api as xp

sklearn = pytest.importorskip("sklearn")
if os.environ.get("SCIPY_ARRAY_API") != "1":
    pytest.skip("needs SCIPY_ARRAY_API=1", allow_module_level=True)

from sklearn import discriminant_analysis, metrics  # noqa: E402
from sklearn.utils import estimator_checks as checks  # noqa: E402
from sklearn.utils._array_api import NamespaceAndDevice  # noqa: E402
from sklearn.utils._test_common import instance_generator  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::scipy.linalg.LinAlgWarning")

# Some estimators declare support only with certain settings. Each is tried on every estimator that has it.
SETTINGS = [
    {},
    {"init_params": "random_from_data", "n_components": 2, "reg_covar": 0.1},
    {"method": "temperature", "estimator": discriminant_analysis.LinearDiscriminantAnalysis()},
    {"svd_solver": "full", "n_components": 2},
    {"svd_solver": "covariance_eigh", "n_components": 2},
    {"svd_solver": "randomized", "power_iteration_normalizer": "QR", "n_components": 2},
]


def declaring_support():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for estimator in instance_generator._tested_estimators():
            for settings in SETTINGS:
                if settings.keys() <= estimator.get_params(deep=False).keys():
                    variant = sklearn.clone(estimator).set_params(**settings)
                    if sklearn.utils.get_tags(variant).array_api_support:
                        yield variant


DECLARING = list(declaring_support())
# scikit-learn's checks are for those that take a matrix. The others have tests of their own below.
ESTIMATORS = [one for one in DECLARING if sklearn.utils.get_tags(one).input_tags.two_d_array]
# With the settings above these fail a check with any library, which scikit-learn has not listed.
ALSO_FAILING = {"check_array_api_same_namespace": ["CalibratedClassifierCV", "GaussianMixture"]}


def name_of(estimator):
    return type(estimator).__name__


def each_estimator(check=None):
    """Without those that fail that check whatever the library."""
    known = instance_generator._get_expected_failed_checks
    able = [
        one
        for one in ESTIMATORS
        if check not in known(one) and name_of(one) not in ALSO_FAILING.get(check, ())
    ]
    return pytest.mark.parametrize("estimator", able, ids=name_of)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@each_estimator()
def test_results_are_remote_and_right(box, estimator, dtype, monkeypatch):
    name = name_of(estimator)
    checks.check_array_api_input(name, estimator, xp.__name__, box, dtype)
    if name == "PCA" and estimator.n_components is None:
        # The check's data have dependent columns, so rounding decides the last components.
        data = functools.partial(checks.make_classification, n_redundant=0)
        monkeypatch.setattr(checks, "make_classification", data)
    if name == "CalibratedClassifierCV" and dtype == "float64":
        # It searches for a minimum by the function's values, which finds half of the digits.
        monkeypatch.setattr(checks, "_atol_for_type", lambda _: np.finfo(dtype).eps ** 0.5)
    checks.check_array_api_input_and_values(
        name, estimator, xp.__name__, box, dtype, check_sample_weight=True
    )


@each_estimator()
def test_a_big_fit_does_not_download_its_data(box, estimator):
    random = np.random.default_rng(2)
    x = random.normal(size=(200, 200) if name_of(estimator) == "KernelCenterer" else (5000, 8))
    y = (x[:, 0] + random.normal(size=len(x)) > 0).astype(int)
    with sklearn.config_context(array_api_dispatch=True), box.profile(quiet=True) as profile:
        fitted = sklearn.clone(estimator).fit(box.put(x), box.put(y))
        result = (getattr(fitted, "predict", None) or fitted.transform)(box.put(x))
    assert isinstance(result, linalgd.RemoteArray) and profile.bytes_down < x.nbytes / 2, profile


def test_the_estimator_of_labels(box):
    (encoder,) = [sklearn.clone(one) for one in DECLARING if one not in ESTIMATORS]
    with sklearn.config_context(array_api_dispatch=True):
        codes = encoder.fit(box.put([7, 3, 9, 3])).transform(box.put([9, 3, 7]))
        results = encoder.classes_, codes, encoder.inverse_transform(codes)
    assert [one.get().tolist() for one in results] == [[3, 7, 9], [2, 0, 1], [9, 3, 7]]


@each_estimator("check_array_api_mixed_inputs")
def test_targets_may_be_local(box, estimator):
    places = NamespaceAndDevice(xp.__name__, box), NamespaceAndDevice("numpy", None)
    checks.check_array_api_mixed_inputs(name_of(estimator), estimator, *places)


@each_estimator("check_array_api_same_namespace")
def test_a_remote_fit_refuses_local_data(box, estimator):
    checks.check_array_api_same_namespace(name_of(estimator), estimator, xp.__name__, box)


OF_LABELS = """
accuracy_score average_precision_score balanced_accuracy_score cohen_kappa_score confusion_matrix f1_score
hamming_loss jaccard_score multilabel_confusion_matrix precision_score recall_score zero_one_loss
"""
OF_PROBABILITIES = """
brier_score_loss d2_brier_score d2_log_loss_score det_curve log_loss precision_recall_curve roc_curve
"""
OF_NUMBERS = """
d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score max_error
mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss mean_poisson_deviance
mean_squared_error mean_squared_log_error mean_tweedie_deviance median_absolute_error r2_score
root_mean_squared_error root_mean_squared_log_error
"""
OF_POINTS = """
additive_chi2_kernel chi2_kernel cosine_distances cosine_similarity euclidean_distances laplacian_kernel
linear_kernel manhattan_distances paired_cosine_distances paired_euclidean_distances
paired_manhattan_distances pairwise_distances pairwise_distances_argmin pairwise_kernels polynomial_kernel
rbf_kernel sigmoid_kernel
"""


@pytest.mark.parametrize("name", " ".join([OF_LABELS, OF_PROBABILITIES, OF_NUMBERS, OF_POINTS]).split())
def test_metrics(box, name):
    random = np.random.default_rng(1)
    labels, numbers = random.integers(0, 2, (2, 30)), random.uniform(0.1, 0.9, (2, 30))
    kinds = {OF_LABELS: labels, OF_PROBABILITIES: (labels[0], numbers[0]), OF_NUMBERS: numbers}
    inputs = next((one for names, one in kinds.items() if name in names.split()), numbers.reshape(2, 10, 3))
    metric = getattr(metrics, name, None) or getattr(metrics.pairwise, name)
    expected = metric(*inputs)
    with sklearn.config_context(array_api_dispatch=True):
        got = metric(*map(box.put, inputs))
    for one, other in zip(got, expected) if isinstance(expected, tuple) else [(got, expected)]:
        assert isinstance(one, linalgd.RemoteArray) or not isinstance(other, np.ndarray)
        np.testing.assert_allclose(np.asarray(one), other, rtol=1e-10, atol=1e-12)
