import event_study
import gravity
import job_search
import numpy as np
import observation_schemes
import pytest
import recidivism
import robust_errors
import wages
from samples import close
from scipy import integrate, stats

pytestmark = pytest.mark.once


def test_wages(capsys):
    classical, robust = wages.main()
    close(classical.params, robust.params)
    assert {"classical", "HC3"} <= set(capsys.readouterr().out.split())


def test_recidivism():
    # Wooldridge reports -1,633.03 for log times, and the log-likelihood here is that of times.
    spells = recidivism.wooldridge.data("recid")
    jacobian = np.log(spells.durat[spells.cens == 0]).sum()
    close(recidivism.main().loglik + jacobian, -1633.03, atol=0.005)


def test_event_study():
    pooled, study = event_study.main()
    close(pooled.params, [-0.1044], atol=1e-4)
    assert len(study.names) == 9


def test_gravity_recovers_the_effect_of_an_agreement():
    poisson, _ = gravity.main()
    assert abs(poisson.params[0] - gravity.EFFECT) < 3 * poisson.se[0]


def test_job_search_recovers_the_market():
    market, hazards, fit = job_search.main()
    w, offers = market.reservation_wage(), stats.lognorm(market.sigma, scale=np.exp(market.mu))
    gain = integrate.quad(offers.sf, w, np.inf)[0]
    close(w, market.benefit + market.offer_rate / market.discount * gain)
    for each in hazards.values():
        assert abs(each.params[0] - market.hazard()) < 3 * each.se[0]
    assert (np.abs(fit.params - market[:3]) < 3 * fit.se).all()
    assert (fit.se < 0.1 * np.array(market[:3])).all()


def test_exact_size_and_robust_coverage():
    for share in robust_errors.exact_size(100_000).values():
        assert abs(share - 0.05) < 3 * np.sqrt(0.05 * 0.95 / 100_000)
    coverage = robust_errors.coverage(20_000).to_frame().coverage.droplevel(1)
    assert coverage.is_monotonic_increasing
    assert coverage["classical"] < 0.8
    assert coverage["HC3"] > 0.9


def test_consistency_normality_and_efficiency():
    small, large = (observation_schemes.study(n, 8000) for n in (50, 800))
    for scheme, efficiency in observation_schemes.EFFICIENCY.items():
        row = large[scheme, "rate"]
        close(small[scheme, "rate"]["rmse"].estimate / row["rmse"].estimate, 4, 0.1)
        assert abs(row["rejection"].estimate - 0.05) < 3.5 * row["rejection"].se
        close(row["sd"].estimate, observation_schemes.RATE / np.sqrt(800 * efficiency), 0.03)
        close(observation_schemes.efficiencies(large)[scheme], efficiency, 0.06)
