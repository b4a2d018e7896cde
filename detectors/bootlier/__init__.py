"""Bootlier (Singh and Xie, 2003; Candelon and Metiu, 2013).

A resample's mean less its trimmed mean is large whenever the resample holds an outlier, so outliers give that
statistic a density with several modes. It sees a gap, so it misses an outlier inside a long, well-filled tail.
"""
