"""One of our planning problems in CasADi, as its expert would pose it.

The model, steps, cost and scaled bounds are ours. It is multiple shooting, with thrust held over
each stage, a Gauss-Newton Hessian, bounds on speed that keep iterates where the integrator is
stable, and a loose tolerance.
"""

import multiprocessing
import signal
import time
from contextlib import chdir, suppress
from functools import cache
from tempfile import TemporaryDirectory
from typing import NamedTuple

import casadi as ca
import numpy as np
from peer_model import add, cross, stepper

from limphome.model import scales
from limphome.planning import goal_cost as costs
from limphome.planning.rollouts import HIGH_N, LOW_N, usable_thrusters

STEPS_A_STAGE = 6
MOST_ITERATIONS, PATIENCE_S = 40, 4
DAMPING = 0.1  # Levenberg's; without it the iterates of an unstable hull wander


class Solution(NamedTuple):
    time_s: np.ndarray
    force_n: np.ndarray  # a forces table
    cost: float
    solved_in_s: float


def each_in_time(work, jobs):
    """fatrop can loop for ever on a NaN. So jobs run in a child, and one that hangs gives None."""

    def serve(jobs, line):
        for job in jobs:
            signal.alarm(PATIENCE_S)
            line.send(work(job))

    results, context = [], multiprocessing.get_context("fork")
    while len(results) < len(jobs):
        heard, line = context.Pipe(duplex=False)
        child = context.Process(target=serve, args=(jobs[len(results) :], line))
        child.start()
        line.close()
        with suppress(EOFError):
            while True:
                results.append(heard.recv())
        child.join()
        assert child.exitcode in (0, -signal.SIGALRM)
        results += [None] * bool(child.exitcode)
    return results


def residuals(cost, weights, x, shares):
    """GoalCost's, for a goal at the origin with no heading or walls."""
    (w, qx, qy, qz), v = ca.vertsplit(x[3:7]), ca.vertsplit(x[7:10])
    ground = ca.vertcat(*add(v, 2, cross([qx, qy, qz], add(cross([qx, qy, qz], v), w, v))))
    tilt = 2 * ca.vertcat(qx * qz - w * qy, qy * qz + w * qx, -qx * qx - qy * qy)

    def eased(error, near):
        return error if near >= 1e6 else error * (1 + ca.sumsqr(error) / near**2) ** -0.25

    parts = {
        costs.PLACE: eased(x[:3], cost.near_m),
        costs.SPEED: eased(ground, cost.near_mps),
        costs.SPIN: x[10:13],
        costs.TILT: tilt,
        costs.OVERSPEED: ca.fmax(ca.sqrt(ca.sumsqr(ground) + 1e-9) - cost.speed_limit_mps, 0),
        costs.EFFORT: shares,
    }
    return ca.vertcat(*(float(weights[at]) * part for at, part in parts.items() if weights[at]))


class Shooting:
    """With `compiled`, CasADi writes its functions out as C, and gcc builds them."""

    def __init__(self, dynamics, problem, solver, compiled=False, tolerance=1e-2, warm=False):
        flight, cost = problem.flight, problem.cost
        table = flight.thrusters.table.astype(float)
        self._usable, self._count = usable_thrusters(dynamics), len(dynamics.lag_s)
        self._unit_n = np.maximum(table[:, HIGH_N], -table[:, LOW_N])
        self._lagged = self._lag_states(dynamics, table[:, :6].T * self._unit_n)
        advance = self._stage_function(dynamics, flight, compiled)

        stages, first = [], 0
        for last in np.flatnonzero(cost.sample_of_step >= 0):
            stages += np.array_split(range(first, last + 1), (last - first) // STEPS_A_STAGE + 1)
            first = last + 1
        ends_s = np.cumsum(flight.step_s, dtype=float)[[steps[-1] for steps in stages]]
        self._time_s = np.r_[0.0, ends_s]
        size, inputs = 13 + len(self._lagged), len(table)
        x = [ca.MX.sym("x", size) for _ in range(len(stages) + 1)]
        u = [ca.MX.sym("u", inputs) for _ in stages]
        start, gaps, terms = ca.MX.sym("start", size), [], []
        is_effort = np.eye(costs.WEIGHT_COUNT)[costs.EFFORT]
        for k, steps in enumerate(stages):
            gaps += [x[k + 1] - advance(int(steps[0]), len(steps))(x[k], u[k])]
            gaps += [x[0] - start] * (k == 0)
            later = cost.sample_of_step[steps[-1] :]
            sample = later[later >= 0][0]
            span = np.diff(np.flatnonzero(np.r_[True, cost.sample_of_step >= 0]))[sample]
            weights = cost.weights[sample] * np.where(
                is_effort, (len(steps) / span) ** 0.5, later[0] >= 0
            )
            terms.append(residuals(cost, weights, x[k + 1], u[k]))
        unknowns = ca.vertcat(*(each for pair in zip(x, u, strict=False) for each in pair), x[-1])
        gaps, terms = ca.vertcat(*gaps), ca.vertcat(*terms)

        free = np.full(size, np.inf)
        free[7:13] = 2 * scales.top_speeds(dynamics).max() + 0.1
        low, high = (table[:, column] / self._unit_n for column in (LOW_N, HIGH_N))
        self._bounds = {"lbg": 0, "ubg": 0} | {
            key: ca.DM(np.tile(row, len(x))[:-inputs])
            for key, row in (("lbx", np.r_[-free, low]), ("ubx", np.r_[free, high]))
        }
        self._solver = _solver(unknowns, start, terms, gaps, solver, compiled, tolerance, warm)
        self._shape, self._last = (len(x), size + inputs), {}

    def solve(self, state, force_n, random, warm=False, cruising_n=None):
        """For a state taken from the goal. Cold, it starts from a straight line: at rest, or
        flown with `cruising_n`, which is our own first guess."""
        start = np.r_[state, self._lagged @ (force_n[self._usable] / self._unit_n)]
        guess = np.zeros(self._shape)
        guess[:, : len(start)] = start
        guess[:, :3] = np.outer(np.linspace(1, 0, len(guess)), state[:3])
        guess[:, len(start) :] = random.normal(0, 0.05, (len(guess), len(self._usable)))
        if cruising_n is not None:
            guess[1:-1, 7:10] = -state[:3] / self._time_s[-1]
            guess[:, len(start) :] = cruising_n / self._unit_n + guess[:, len(start) :] / 5
            guess[1:, 13 : len(start)] = guess[:-1, len(start) :] @ self._lagged.T
        first = self._last if warm else {}
        first = first or {"x0": ca.DM(guess.ravel()[: -len(self._usable)])}
        shares, cost, began_s = (
            np.zeros((len(guess), len(self._usable))),
            np.inf,
            time.perf_counter(),
        )
        try:
            found = self._solver(p=start, **first, **self._bounds)
        except RuntimeError:  # fatrop raises where it meets a NaN
            found = None
        solved_in_s = time.perf_counter() - began_s
        if found:
            self._last = {"x0": found["x"], "lam_x0": found["lam_x"], "lam_g0": found["lam_g"]}
            rows = np.r_[found["x"].full().ravel(), shares[-1]].reshape(self._shape)
            shares, cost = np.nan_to_num(rows[:, len(start) :]), float(found["f"])
        table_n = np.zeros((len(shares), self._count))
        table_n[:, self._usable] = shares * self._unit_n
        return Solution(self._time_s, table_n, cost, solved_in_s)

    def _lag_states(self, dynamics, columns):
        """The fewest that are exact: none, one for each thruster, or one for each axis."""
        lag_s, self._columns = dynamics.lag_s[self._usable], columns
        if not lag_s.any():
            return np.zeros((0, len(lag_s)))
        if np.ptp(lag_s) or len(lag_s) <= 6:
            return np.eye(len(lag_s))
        return np.linalg.svd(columns)[2][:6]

    def _stage_function(self, dynamics, flight, compiled):
        lagged, states = self._lagged, len(self._lagged)
        x, u = ca.SX.sym("x", 13 + states), ca.SX.sym("u", lagged.shape[1])
        figures = ca.SX.sym("figures", 1 + 2 * states)
        wanted = ca.sparsify(ca.DM(lagged)) @ u
        gap = x[13:, 0] - wanted
        wrench = self._columns @ u
        if states:
            wrench = (self._columns @ lagged.T) @ (wanted + gap * figures[1 : 1 + states])
        motion = stepper(dynamics, figures[0])(ca.vertsplit(x[:13]), ca.vertsplit(wrench))
        after = ca.vertcat(*motion, wanted + gap * figures[1 + states :, 0])
        step = ca.Function("step", [x, u, figures], [after], {"cse": True})

        @cache
        def stage(figures, count):
            # Interpreted, one flat expression is fastest; gcc would take minutes over it.
            kind = ca.MX if compiled else ca.SX
            state = start = kind.sym("x", x.numel())
            shares = kind.sym("u", u.numel())
            for _ in range(count):
                state = step(state, shares, figures)
            return ca.Function("stage", [start, shares], [state])

        def advance(at, count):
            lags = flight.thrusters.lag[at, :states].T.ravel().tolist()
            return stage((float(flight.step_s[at]), *lags), count)

        return advance


def _solver(unknowns, start, terms, gaps, name, compiled, tolerance, warm):
    total = ca.sumsqr(terms)
    of_cost, of_gaps = ca.MX.sym("lam_f"), ca.MX.sym("lam_g", gaps.numel())
    slopes = ca.jacobian(terms, unknowns)
    hessian = of_cost * (2 * slopes.T @ slopes + DAMPING * ca.MX.eye(unknowns.numel()))
    inputs = [unknowns, start, of_cost, of_gaps]
    names = ["x", "p", "lam_f", "lam_g"]
    options = {"print_time": False, "show_eval_warnings": False, "calc_lam_p": False}
    # -O3 with -ffast-math takes three times as long to build, and ran no faster.
    building = {"flags": ["-O1", "-march=native"], "cleanup": False}  # the folder goes anyway
    jit = {"jit": True, "compiler": "shell", "jit_options": building, "jit_cleanup": False}
    own = {"print_level": 0, "tol": tolerance, "max_iter": MOST_ITERATIONS}
    if name == "ipopt":
        own |= {"sb": "yes", "mu_strategy": "adaptive", "dual_inf_tol": 10.0}
        own |= {"constr_viol_tol": tolerance / 10, "compl_inf_tol": tolerance}
        own |= {"warm_start_init_point": "yes"} if warm else {}
        triangle = [ca.triu(hessian)]
        options["hess_lag"] = ca.Function("nlp_hess_l", inputs, triangle, names, ["triangle"])
    else:
        own |= {"mu_init": 1e-3 if warm else 1e-2}
        both = [ca.gradient(of_cost * total + ca.dot(of_gaps, gaps), unknowns), hessian]
        outputs = ["grad_gamma_x", "hess_gamma_x_x"]
        options["cache"] = {"nlp_hess_l": ca.Function("nlp_hess_l", inputs, both, names, outputs)}
        options |= {"structure_detection": "auto", "equality": [True] * gaps.numel()}
    problem = {"x": unknowns, "p": start, "f": total, "g": gaps}
    with TemporaryDirectory() as folder, chdir(folder):
        return ca.nlpsol("peer", name, problem, options | (jit if compiled else {}) | {name: own})
