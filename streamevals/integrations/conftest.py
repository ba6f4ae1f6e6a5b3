collect_ignore = ["river.py"]  # doctests import every module, and this one needs its extra
