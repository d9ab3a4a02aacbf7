"""Can the finished result be trusted, and if not, why not?

Start at verdict.py, whose checks find a symptom; causes.py explains it. data_checks.py adds the
checks of measurements, and inputs.py those of tables and earlier results. enriched.py fits again.
"""
