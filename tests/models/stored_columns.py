import shardwave


def column(source, name):
    dataset = shardwave.Dataset(source)
    return [dataset[row][name] for row in range(len(dataset))]
