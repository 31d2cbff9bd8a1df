"""Messages that turn habits from R, Stata, statsmodels and scikit-learn into our spelling.

A habit is never acted on. It is refused, with the call that does what was meant.
"""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from .errors import InputError, OptionError, a_kind, listing, nearest, suggestion


class Habit(NamedTuple):
    """``advice`` answers any of the ``words``, where what it ``needs`` is on offer."""

    words: str
    needs: str | None
    advice: str


_CLUSTER = "Write vcov=fastml.Cluster('g'), or fastml.Cluster('g', 'h') for two ways."
_HAC = "Write vcov=fastml.HAC(4) for Newey-West errors with four lags."
_ROBUST = "For robust errors write vcov='HC1'."
_ABSORB = "Absorbed effects follow a bar in the formula: 'y ~ x | firm + year'."

_OPTIONS = (
    Habit("cov_type cov_kwds cov_config vce se se_type cov covariance vcov_type stderr", "vcov",
          "The option is vcov, as in vcov='HC1' or vcov=fastml.Cluster('g')."),
    Habit("robust hc heteroskedastic", "vcov", _ROBUST),
    Habit("cluster clusters cluster_by cluster_col cluster_entity clustervar", "cluster",
          "Write cluster='g'."),
    Habit("group groups cluster", "strata", f"Write strata='g' for groups. For errors: {_CLUSTER}"),
    Habit("group groups", "by", "Write by='g'."),
    Habit("cluster clusters cluster_by cluster_col cluster_entity clustervar group groups", "vcov",
          _CLUSTER),
    Habit("lag lags maxlags hac newey", "vcov", _HAC),
    Habit("subset if where query filter sample", None,
          "Select the rows first, as in df[df['age'] > 40]."),
    Habit("ll lower lb lower_limit min", "left", "The lower limit is left=, as in left=0."),
    Habit("ul upper ub upper_limit max", "right", "The upper limit is right=, as in right=100."),
    Habit("w wt wts aweight aweights pweight pweights aw pw sample_weight var_weights "
          "weights_col", "weights", "Write weights=, or freq= for counts of repeated rows."),
    Habit("fweight fweights fw freq_weights frequency counts", "freq", "Write freq=."),
    Habit("exposure", "offset", "Here, pass the logarithm of the exposure as offset=."),
    Habit("fit_intercept constant const add_constant hasconst noconstant nocons noconst",
          "intercept", "Write intercept=True with arrays. A formula has one, unless it says - 1."),
    Habit("fe fixef fixed_effects absorb effects entity_effects time_effects", "vcov", _ABSORB),
    Habit("fixef_rm drop_singletons keepsingletons", "singletons", "Write singletons='keep'."),
    Habit("panel_id index id entity time xtset", "panel", "Write panel=('unit', 'time')."),
    Habit("na_action na_rm dropna na", "missing", "Write missing='drop' or missing='raise'."),
    Habit("family distribution model", "dist", "Write dist=, as in dist='weibull'."),
    Habit("family link distribution dist", "vcov",
          "Each model is a function, such as fastml.logit, fastml.probit or fastml.poisson."),
    Habit("status failure fail event_col event_observed died", "event",
          "Write event=, which is 1 where the spell ended."),
    Habit("censored cens censor censoring", "event",
          "Write event=, which is 1 where the spell ended and 0 where it is censored."),
    Habit("enter entry_col start_time truncation t0", "entry", "Write entry=."),
    Habit("iv z instr instrument excluded", "instruments", "Write instruments=."),
    Habit("endogenous", "endog", "Write endog=."),
    Habit("baseoutcome ref reference", "base", "Write base=."),
    Habit("exog_infl zero zi ziformula", "inflate", "Write inflate='z1 + z2'."),
    Habit("var_power variance_power p", "power", "Write power=."),
    Habit("selection", "select", "Write select='s ~ z'."),
    Habit("n size n_trials", "trials", "Write trials=."),
    Habit("start_params init x0 initial from", "start", "Write start=."),
    Habit("maxiter maxit iterate iterations", "max_iter", "Write max_iter=."),
    Habit("epsilon eps tolerance gtol xtol ftol", "tol", "Write tol=."),
    Habit("n_jobs nthreads n_threads cores workers", "threads", "Write threads=."),
    Habit("disp verbose trace quiet nolog", "progress", "Nothing is printed but progress=True."),
    Habit("method solver optimizer technique", "vcov", "There is no choice of algorithm."),
    Habit("class_weight", "fit_intercept", "Pass sample_weight= to fit."),
    Habit("alpha penalty penalizer l1_ratio lambda c", "vcov",
          "Fits have no penalty. An interval's level is given later: fit.conf_int(level=0.9)."),
    Habit("level conf_level", "vcov", "Give the level later: fit.conf_int(level=0.9)."),
    Habit("alpha conf_level conf confidence ci", "level", "Write level=0.95 for 95% intervals."),
    Habit("formula fml endog exog df frame dataset", "vcov",
          "Pass the formula and the frame first, or y and then X."),
    Habit("formula fml", "y", "Pass the formula as the first argument, without its name."),
    Habit("newdata new_data exog x df", "data", "Pass the rows as the first argument."),
    Habit("type which linear response", "kind", "Write kind='mean' or kind='index'."),
    Habit("se_fit se stdp", "interval", "Write interval='confidence' to get standard errors."),
    Habit("dydx variable var terms", "variables", "Write variables=['x']."),
    Habit("atmeans atexog newdata", "at", "Write at={'x': 1}, with the values to hold fixed."),
    Habit("over", "by", "Write by='g'."),
    Habit("param params hypothesis", "test", "Write test='x', or test='x = 1'."),
    Habit("maxlags nlags lag order l", "lags", "Write lags=."),
    Habit("b r reps nboot n_boot nsim n_resamples replications", "draws", "Write draws=."),
    Habit("reps nsim draws", "replications", "Write replications=."),
    Habit("r reps nboot n_boot n_resamples", None, "A bootstrap takes draws=."),
    Habit("random_state rng", "seed", "Write seed=."),
    Habit("random_state", None, "A fit is not random. A bootstrap or a simulation takes seed=."),
    Habit("title", "caption", "Write caption=."),
    Habit("label", "tab_label", "Write tab_label= for LaTeX's label, or labels= to rename rows."),
    Habit("stars", "signif_code", "Write signif_code=[0.01, 0.05, 0.1], or [] for no stars."),
    Habit("type format output fmt", "form", "Write form='text', 'markdown', 'html' or 'latex'."),
    Habit("omit coef_omit", "drop", "Write drop=."),
    Habit("coef_map coef_rename dict", "labels", "Write labels={'x': 'Its label'}."),
    Habit("model_names headers mtitles", "model_heads", "Pass a dictionary of fits."),
)  # fmt: skip

_CHOICES = (
    Habit("robust hetero heteroskedastic heteroscedastic white hc sandwich huber", "HC1", _ROBUST),
    Habit("nonrobust iid ols unadjusted homoskedastic const standard oim hessian", "classical",
          "The usual errors are vcov='classical'."),
    Habit("bhhh", "opg", "The outer product of the scores is vcov='opg'."),
    Habit("cluster clustered twoway crv1 cr0 cr1 cr1s", "classical", _CLUSTER),
    Habit("cr2 cr3 crv3 jackknife", "classical",
          "Write vcov=fastml.Cluster('g', method='CR2'), or 'CR3' for the jackknife."),
    Habit("hac nw newey newey_west neweywest kernel", "classical", _HAC),
    Habit("dk driscoll_kraay driscollkraay hac_groupsum", "classical",
          "Write vcov=fastml.DriscollKraay('time', lags=2)."),
    Habit("boot bootstrap", "classical", "Use fastml.bootstrap or fastml.wild_bootstrap."),
    Habit("exp", "exponential", "Write 'exponential'."),
    Habit("lnormal lnorm log_normal loggaussian", "lognormal", "Write 'lognormal'."),
    Habit("llogistic llogis log_logistic fisk", "loglogistic", "Write 'loglogistic'."),
    Habit("normal gaussian", "lognormal",
          "Write 'lognormal' for a normal log time, or use fastml.tobit for the time itself."),
    Habit("cox coxph ph", "weibull", "Use fastml.cox."),
    Habit("response probability prob pr mu", "mean", "Write 'mean'."),
    Habit("link linear lp xb", "index", "Write 'index'."),
    Habit("tex", "latex", "Write 'latex'."),
    Habit("docx doc", "word", "Write 'word'."),
    Habit("md", "markdown", "Write 'markdown'."),
    Habit("txt ascii plain", "text", "Write 'text'."),
)  # fmt: skip

_ATTRIBUTES = (
    Habit("bse std_errors std_err stderr standard_errors ses", "se", "Use .se."),
    Habit("coef coefs coef_ coeff beta betas b estimates intercept_", "params", "Use .params."),
    Habit("params coef value mean margeff predicted_mean", "estimate", "Use .estimate."),
    Habit("p p_value pvalues pval", "pvalue", "Use .pvalue."),
    Habit("stat fvalue tvalue chi2 test_statistic", "statistic", "Use .statistic."),
    Habit("summary", "__repr__", "Print it."),
    Habit("cov_params cov covariance", "vcov", "Use .vcov."),
    Habit("cov_type", "vcov_type", "Use .vcov_type."),
    Habit("tstats tstat zvalues t z", "tvalues", "Use .tvalues."),
    Habit("p pvals p_values", "pvalues", "Use .pvalues."),
    Habit("confint ci confidence_intervals_", "conf_int", "Use .conf_int()."),
    Habit("llf ll loglike log_likelihood log_likelihood_", "loglik", "Use .loglik."),
    Habit("rsquared r_squared rsq score", "r2", "Use .r2."),
    Habit("rsquared_adj adj_r2 adj_r_squared", "r2_adj", "Use .r2_adj."),
    Habit("rsquared_within", "r2_within", "Use .r2_within."),
    Habit("prsquared r2 rsquared", "pseudo_r2", "Use .pseudo_r2."),
    Habit("llnull", "null_loglik", "Use .null_loglik."),
    Habit("llr llr_pvalue", "overall_test", "Use .overall_test."),
    Habit("pearson_chi2 scale", "goodness_of_fit", "Use .goodness_of_fit(df)."),
    Habit("eform odds_ratio", "odds_ratios", "Use .odds_ratios()."),
    Habit("eform irr", "rate_ratios", "Use .rate_ratios()."),
    Habit("to_pickle dump", "save", "Use .save(path)."),
    Habit("ssr sse", "rss", "Use .rss."),
    Habit("scale mse_resid sigma", "sigma2", "The errors' variance is .sigma2."),
    Habit("fvalue f_pvalue f_statistic", "f_test", "Use .f_test.statistic and .f_test.pvalue."),
    Habit("n n_obs", "nobs", "Use .nobs."),
    Habit("resid resids resid_response resid_pearson resid_deviance", "residuals",
          "A fit holds no rows, so pass them: .residuals(df)."),
    Habit("fittedvalues fitted fitted_values predict_proba get_prediction", "predict",
          "A fit holds no rows, so pass them: .predict(df)."),
    Habit("hatvalues get_influence", "leverage", "Use .leverage(df) and .cooks_distance(df)."),
    Habit("wald_test t_test f_test test linear_hypothesis testparm", "wald", "Use .wald('a = b')."),
    Habit("lincom nlcom", "delta", "Use .delta(lambda b: b['x'] + b['z'])."),
    Habit("get_margeff marginal_effects avg_slopes", "margins", "Use .margins(df)."),
    Habit("get_robustcov_results hc0_se hc1_se hc2_se hc3_se", "with_vcov",
          "Use .with_vcov('HC1', df).se."),
    Habit("tidy summary_frame summary2 to_pandas", "to_frame", "Use .to_frame()."),
    Habit("print_summary", "summary", "Use print(fit)."),
    Habit("fixef", "effects", "Use .effects."),
    Habit("coefplot iplot", "plot", "Use .plot(), or .plot(term=...) for an event study."),
    Habit("as_latex to_latex as_html to_html", "summary", "Use fastml.table(fit, form)."),
    Habit("predict residuals margins save nobs loglik", "draws_se",
          "The fit to all the rows is its .fit."),
    Habit("pvalues tvalues", "draws_se", "Use .wald('x = 0') or .conf_int()."),
    Habit("plot", "draws_se", "Use .coefficients().plot()."),
    Habit("margins plot save", "loc", "Pick one fit first, as in batch[0]."),
    Habit("fit", "params", "The model is fitted already, so leave out .fit()."),
    Habit("converged", "params", "Every fit has converged: one that does not is an error."),
)  # fmt: skip


_FUNCTIONS = (
    Habit("lm wls reg regress feols reghdfe areg panelols lm_robust", "ols", "Use fastml.ols."),
    Habit("glm feglm", "logit", "Each model is a function, such as fastml.logit or fastml.gamma."),
    Habit("ivreg iv2sls ivregress tsls ivliml", "iv", "Use fastml.iv."),
    Habit("fepois ppml ppmlhdfe", "poisson", "Use fastml.poisson."),
    Habit("negativebinomial nbreg glm_nb", "negbin", "Use fastml.negbin."),
    Habit("mnlogit multinom", "mlogit", "Use fastml.mlogit."),
    Habit("polr orderedmodel", "ologit", "Use fastml.ologit or fastml.oprobit."),
    Habit("survreg streg weibull", "duration", "Use fastml.duration."),
    Habit("coxph phreg stcox coxphfitter", "cox", "Use fastml.cox."),
    Habit("etable esttab stargazer modelsummary summary_col", "table", "Use fastml.table."),
    Habit("anova anova_lm lrtest", "lr_test", "Use fastml.f_test or fastml.lr_test."),
    Habit("add_constant", "ols", "Pass intercept=True with arrays."),
    Habit("save", "load", "Use fit.save(path)."),
)


def _advice(habits: Iterable[Habit], word: object, known: Collection[str]) -> str | None:
    plain = str(word).casefold().replace(".", "_").replace("-", "_").replace(" ", "_")
    for habit in habits:
        if plain in habit.words.split() and (habit.needs is None or habit.needs in known):
            return habit.advice
    return None


def unknown_option(function: str, option: str, known: Collection[str]) -> OptionError:
    """The error for a keyword that is not among the ``known`` ones, named arguments included."""
    advice = _advice(_OPTIONS, option, known)
    if advice is None and (close := nearest(option, known)):
        advice = f"Did you mean {close!r}?"
    if advice is None:
        advice = (
            f"Its options are {listing(sorted(known), len(known))}." if known else "It has none."
        )
    return OptionError(f"{function} has no option {option!r}. {advice}")


def unknown_choice(what: str, value: object, known: Collection[str]) -> InputError:
    """The error for a value of an option, such as a covariance's or a distribution's name."""
    if not isinstance(value, str):
        return InputError(f"The {what} must be one of {listing(known, 20)}, not {_brief(value)}.")
    advice = _advice(_CHOICES, value, known) or suggestion(value, known)
    return InputError(f"There is no {what} {value!r}. {advice}")


def check_choice(what: str, value: object, known: Collection[str]) -> None:
    if not isinstance(value, str) or value not in known:
        raise unknown_choice(what, value, known)


def unknown_attribute(result: object, name: str) -> AttributeError:
    """The error for a result's ``__getattr__`` to raise."""
    if hasattr(type(result), name):  # a property raised the error, so let it do so again
        object.__getattribute__(result, name)
    message = f"{type(result).__name__} has no attribute {name!r}."
    if not name.startswith("_"):
        known = dir(result)
        if advice := _advice(_ATTRIBUTES, name, known):
            message += f" {advice}"
    return AttributeError(message)


def unknown_function(name: str, known: Collection[str]) -> AttributeError:
    """The error for the package's ``__getattr__`` to raise."""
    advice = _advice(_FUNCTIONS, name, known)
    if advice is None and not name.startswith("_") and (close := nearest(name, known)):
        advice = f"Use fastml.{close}."
    return AttributeError(f"fastml has no attribute {name!r}. {advice or ''}".strip())


def explained[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Make a call that does not match the function's signature say how it should read."""

    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        try:
            return function(*args, **kwargs)
        except TypeError:
            mismatch = _mismatch(function, args, kwargs)
            if mismatch is None:
                raise
        raise mismatch

    return call


class Explained:
    """A result whose public methods are all ``explained``, as are attributes that it lacks."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, member in list(vars(cls).items()):
            if inspect.isfunction(member) and name[0] != "_" and not hasattr(member, "__wrapped__"):
                setattr(cls, name, explained(member))

    if not TYPE_CHECKING:  # where it would make every misspelt attribute look valid

        def __getattr__(self, name: str) -> Any:
            raise unknown_attribute(self, name)


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Annotations may name what only a type checker imports, so they are left unevaluated."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _mismatch(function: Callable[..., Any], args: Any, kwargs: Any) -> OptionError | None:
    signature, name = signature_of(function), function.__name__
    if name == "__init__":
        name = type(args[0]).__name__
    try:
        signature.bind(*args, **kwargs)
    except TypeError as error:
        shown = [
            parameter.replace(annotation=parameter.empty)
            for parameter in signature.parameters.values()
            if parameter.name != "self"
        ]
        known = [parameter.name for parameter in shown]
        unknown = [key for key in kwargs if key not in known]
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in shown)
        if takes_any:  # then only a habit that stands for a missing argument is at fault
            unknown = [key for key in unknown if _advice(_OPTIONS, key, set(known) - set(kwargs))]
        if unknown:
            return unknown_option(name, unknown[0], known)
        return OptionError(f"{name}: {error}. The call is {name}{inspect.Signature(shown)}.")
    return None


def _brief(value: object) -> str:
    simple = isinstance(value, int | float)
    return repr(value) if simple else a_kind(value)
