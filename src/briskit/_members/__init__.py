"""What every estimator of estimators needs to train its members, ask them, and save them."""
