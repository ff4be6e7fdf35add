"""The tuned numbers of the search. Each stays only while the scoreboard shows that it pays."""

# Folds

DEFAULT_FOLDS = 5
# With this many held out, and this many of the rarest class, further folds change no choice.
ENOUGH_HELD_OUT, ENOUGH_OF_A_CLASS = 40_000, 2_000
# A fit on all the data is sharper than one on four fifths, so its link is better learnt from more,
# smaller folds. That lowers the error by 2% on known truths, and not at all on large data.
FINER_FOLDS = 20
FINER_UP_TO_SAMPLES = 10_000
FINER_UP_TO_VALUES = 1e6  # of X times the classes; with several, the gain is smaller and dearer

# Scales

SCALE_SAMPLES = 600  # on which the scales are compared
RIDGES = (0.03, 0.3, 3, 30)  # over the mean squared norm of a sample
SCALE_ERRORS = 2.0  # standard errors by which a scale must beat one that is nearly normal
SCALE_GAIN = 2.0  # in log likelihood, by which a covariate's logarithm must beat the covariate

# Paths of penalties

LONGEST_PATH = 12  # penalties, which span seven orders of magnitude
STEPS_OF_GAIN = 3  # a gain that shrinks at each further step adds up to about this many of the last
SLIGHT = 1e-3  # a share of the loss that is not worth another round

# Structures

SUPPORTS = (2, 4, 8, 16, 32)  # the first sizes to try
SUPPORT_STEPS = 4  # a neighbouring support differs by a quarter, so a doubling takes three rounds
SUPPORT_ERRORS = 1.5  # by which a smaller support may trail; 1 kept spare rows more often
# A link learnt from the training scores is sound only if they barely overfit.
SAMPLES_A_PARAMETER = 8

# Kernels

KERNELS_KEPT = 3  # of the screened ones, which get the logistic loss and other bandwidths
PROMISE = 0.6  # by this share of the loss a side may trail, and still win at a low rank
NEARLY = 0.05  # of the loss, besides a standard error
SEGMENTS = 3  # of time: a beginning, a middle and an end
MOST_POSITIONS = 64  # of an ordered axis that are still compared one by one
MOST_CHANNELS = 128  # of a covariance, whose logarithm takes their cube
BANDWIDTHS = (1 / 8, 16)  # beyond these, a kernel is all but the identity, or linear
BANDWIDTH_PAYS = 0.02  # the share of the loss that the last change must have saved

# Stacking

MOST_STACKED = 12  # six were 3% worse on real signals
HIGH_RANK = 4  # above it, a kernel's ranks give much the same scores
LEAST_SHARE = 0.04  # a smaller one is not worth its refit
# Cross-validated losses are noisy and their winner is flattered, so their likelihood counts less.
TEMPER = 0.2
SHARE_SD = 0.35  # of a share around its prior mean, if that mean is 1
FREE_AT = 5000  # samples from which any share may move as far as that

# Trust

CHANCE = 2.5  # about the most that a search gains on noise, in held-out log likelihood
FEW = 70  # independent samples, below which flukes grow larger and do more harm
