"""How closely, and by what, the problems of a fit are solved."""

from dataclasses import dataclass

import numpy as np

from smmk.fit.designs.base import Design


@dataclass(frozen=True)
class SolverSettings:
    solver: str = "auto"
    tol: float = 1e-3
    max_iter: int = 200
    n_init: int = 1
    seed: int = 0

    @property
    def dtype(self) -> type:
        """Of working copies. Single precision resolves a relative change of about 1e-6."""
        return np.float64 if self.tol < 1e-4 else np.float32

    def solver_for(self, design: Design, n_tasks: int) -> str:
        return design.preferred_solver(n_tasks) if self.solver == "auto" else self.solver
