import sys


def ranked(scores):
    return sorted(scores)  # => flagged


if __name__ == "__main__":
    print(sorted(sys.argv[1:]))  # => flagged
