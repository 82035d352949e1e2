"""`erm-dual predict`."""

from argparse import Namespace
from typing import Any

from erm_dual.cli import output
from erm_dual.cli.options import add_command, add_data


def add_parser(commands: Any) -> None:
    parser = add_command(
        commands,
        "predict",
        run,
        "print a saved model's prediction for each row, and score them if DATA has targets",
        "model.npz test.svm",
        "model.npz test.csv -o predictions.txt",
        "model.npz test.csv --scores",
    )
    parser.add_argument("model", metavar="MODEL", help="from solve -o, or from Solution.save")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the predictions to this file")
    parser.add_argument("--scores", action="store_true", help="give f(x) in place of predictions")
    add_data(parser)


def run(options: Namespace) -> int:
    from erm_dual.cli import predictions
    from erm_dual.files.saved import load
    from erm_dual.files.streams import replacing

    output.require_writable(options.output, options.model, options.data)
    saved = load(options.model)
    if saved.status == "not_converged":
        output.note(f"{options.model} is not proved optimal: its gap is {saved.relative_gap:.1e}")
    model, data = predictions.matched(options, saved)
    scores = model.decision_function(data.X)
    predicted = model.prediction(scores)
    figures, summary = predictions.scored(model, predicted, data)
    column = scores if options.scores else predicted
    if options.output is not None:
        in_csv = options.output.lower().endswith((".csv", ".tsv"))
        with replacing(options.output) as stream:
            stream.write(
                f"{predictions.as_text(column, in_csv)}\n".encode(errors="backslashreplace")
            )
    if options.json or options.output is not None:
        fields = {**figures, "predictions": predicted, "decision_function": scores}
        output.result(options, fields, summary)
    else:
        output.write(predictions.as_text(column))
        output.note(summary)
    return output.GOOD
