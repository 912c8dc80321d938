def stem(word):
    if not word.isalpha():
        raise ValueError(f"{word} is not a word")
    return word.removesuffix("s")
