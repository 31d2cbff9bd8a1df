"""A larger Cox or conditional logit model at the estimates of a smaller one, for a score test."""

from typing import Any

import numpy as np

from .._types import Flags
from ..analysis.record import Record, Spec
from ..data.faults import require_no_fault
from ..data.strata import problem_sample
from ..errors import FastmlError, InputError, listing
from ..solvers.coordinates import coordinates_of
from ..solvers.first_pass import first_pass
from ..solvers.objective import Evaluation
from ..solvers.space import span
from ..solvers.stratified import columns_of, within_space
from .clogit import MATCHED_SETS, clogit
from .cox import RISK_SETS, cox
from .likelihood import coefficients_from
from .plan import lay_out, plan_of
from .stratified import in_memory


def larger_stratified(
    record: Record, spec: Spec, y: Any, X: Any, options: dict[str, Any]
) -> tuple[Evaluation, Flags]:
    """Its derivatives there, and which of its working parameters count."""
    options = {**spec.layout.roles, **spec.layout.labels} | options
    for name in (name for name, given in options.items() if given is None):
        raise InputError(f"The fit had an array for {name}, so pass {name}= here too.")
    kind, *ties = spec.family.origin
    model = RISK_SETS if kind == "cox" else MATCHED_SETS
    plan = (
        plan_of(cox, y, X, options | {"ties": ties[0]}) if ties else plan_of(clogit, y, X, options)
    )
    design, larger = lay_out(plan)
    if lacking := [name for name in spec.names if name not in larger.names]:
        raise InputError(f"The larger model lacks {listing(lacking)}.")
    block = in_memory(design, plan)
    first = first_pass(block, spec.family.kernel)
    require_no_fault(first.fault, design.layout)
    sample = problem_sample(design, block, 0, first.basis.weight_scale[0], False)
    likelihood = model.likelihood(sample, larger)
    if isinstance(likelihood, FastmlError):
        raise likelihood
    space = within_space(first, span(first, True), [likelihood])
    coordinates = coordinates_of(larger.parameters, [space])
    known = dict(zip(spec.names, record.params[0], strict=True))
    coefficients = coefficients_from(
        [known.get(name, 0) for name in larger.names], "params", larger
    )
    [theta] = coordinates.working(larger.parameters, coefficients)
    sums = likelihood.sums(columns_of(space), theta)
    return Evaluation._make(np.array([part]) for part in sums), coordinates.used
