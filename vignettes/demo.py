"""What `make demo` runs: a tuned ladder on real matrices, with its summary and held-out scores."""

from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

import smmk

X, y = smmk.datasets.load_covid_serology(return_X_y=True, as_frames=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

print("Deceased (1) against severe (0) COVID-19, from 6 antigens x 11 receptors.")
print("The very first fit also compiles the solvers, which takes a few seconds.\n")
model = smmk.LevelSetClassifier(random_state=0).fit(X_train, y_train)
print(model.summary())

p = model.predict_proba(X_test)[:, 1]
base_rate = log_loss(y_test, [y_train.mean()] * len(y_test))
print(f"\nOn {len(y_test)} held-out samples")
print(f"  log loss  {log_loss(y_test, p):.3f}  (the base rate gets {base_rate:.3f})")
print(f"  AUC       {roc_auc_score(y_test, p):.3f}")
print(f"  accuracy  {model.score(X_test, y_test):.3f}")
