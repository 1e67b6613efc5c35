classify_collection = None
