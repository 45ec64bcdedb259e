OpenOptions = LoaderOptions = PrepareOptions = StageOptions = dict
