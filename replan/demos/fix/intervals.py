def merge(slots):
    merged = []
    for start, end in sorted(slots):
        if merged and start < merged[-1][1]:
            merged[-1][1] = end
        else:
            merged.append([start, end])
    return merged
