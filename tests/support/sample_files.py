"""Model files as LIBSVM and LIBLINEAR write them, and ways to make and change .npz files."""

import io
import json

import numpy as np
from data import random_data
from sklearn import svm

X, Y = random_data("hinge", n=40, d=3)
X[1], Y[1] = X[0], -Y[0]  # one point with both labels
LABELS = np.where(Y > 0, 7, 2)


def column(vector):
    return "".join(f"{x!r}\n" for x in np.asarray(vector).tolist())


def liblinear_model(labels, bias, loss="L2R_L2LOSS_SVC"):
    settings = {"fit_intercept": bias > 0, "intercept_scaling": abs(bias), "tol": 1e-12}
    fit = svm.LinearSVC(C=2, **settings).fit(X, labels[0] == LABELS)
    w = np.append(fit.coef_, fit.intercept_ / bias if bias > 0 else [])
    header = f"solver_type {loss}\nnr_class 2\nlabel {labels[0]} {labels[1]}\nnr_feature 3"
    return f"{header}\nbias {bias}\nw\n{column(w)}"


def libsvm_model(fit, kernel_lines, labels=None):
    coef, rho, label_line = fit.dual_coef_[0].tolist(), -float(fit.intercept_[0]), ""
    if labels is not None:
        label_line = f"label {labels[0]} {labels[1]}\n"
    rows = [" ".join(f"{j}:{x:.8g}" for j, x in enumerate(v, 1)) for v in fit.support_vectors_]
    return (
        f"svm_type {'c_svc' if labels else 'epsilon_svr'}\nkernel_type {kernel_lines}\nnr_class 2\n"
        f"total_sv {len(coef)}\nrho {rho!r}\n{label_line}SV\n"
        + "".join(f"{c!r} {row} \n" for c, row in zip(coef, rows, strict=True))
    )


LINEAR = liblinear_model((7, 2), -1)
RBF = libsvm_model(svm.SVC(gamma=1).fit(X, Y), "rbf\ngamma 1", (7, 2))


def npz(**arrays):
    np.savez_compressed(stream := io.BytesIO(), **arrays)
    return stream.getvalue()


def rewrite(path, arrays=(), **changes):
    content = dict(np.load(path)) | dict(arrays)
    header = json.loads(content.pop("header").item()) | changes
    with path.open("wb") as stream:
        np.savez(stream, header=np.array(json.dumps(header).encode()), **content)
