"""Record the real QNN plugin's answers again: python -m tests.oracle.qnn.record [sweep] [quantized] [probes]."""

import sys
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

from tests.oracle.qnn.answers import write_answers
from tests.oracle.qnn.plugin import ask
from tests.oracle.qnn.suites import SUITES


def record(suite):
    cases, level = SUITES[suite]
    answers, worker = {}, ProcessPoolExecutor(1)
    for name, proto in cases():
        try:
            answers[name] = worker.submit(ask, proto, level).result()
        except BrokenProcessPool:  # Some models crash the plugin, which is a failed session too.
            answers[name], worker = None, ProcessPoolExecutor(1)
    worker.shutdown()
    write_answers(suite, answers)
    print(f"{suite}: {len(answers)} cases")


if __name__ == "__main__":
    for chosen in sys.argv[1:] or SUITES:
        record(chosen)
