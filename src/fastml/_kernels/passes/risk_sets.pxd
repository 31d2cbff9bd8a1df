# Efron's sums at one time with d tied events, each of the mean weight w. Term j = 1..d keeps a
# share f = j / d of the events' risk, which leaves u = rho + f (1 - rho) of the risk set's.
cdef struct Tie:
    double rho  # the survivors' share of the risk
    double hazard  # w sum 1 / u
    double own_hazard  # w sum f / u, which is what the events themselves are exposed to
    double pull  # w sum (1 - f) rho / u
    double lean  # w sum (1 - f) rho / u^2
    double own_lean  # w sum f (1 - f) rho / u^2
    double variance  # w sum 1 / u^2
