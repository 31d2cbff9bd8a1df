import duration_dependence as example
import numpy as np


def test_a_frailty_tells_unobserved_differences_from_duration_dependence():
    plain, frail = example.main()
    assert plain["log_scale"].lower > 0.2
    assert plain.hazard_ratios()["trained"].upper < np.exp(example.TRAINING)
    truth = {"log_scale": 0, "log_frailty": np.log(example.VARIANCE), "trained": -example.TRAINING}
    for name, value in truth.items():
        assert abs(frail[name].estimate - value) < 3 * frail[name].se
