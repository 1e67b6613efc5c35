"""Write the long tail, sdk/vocabfree/taxonomy/data/tail, from a folder of reference lists.

python bank/importing FOLDER
"""

import argparse
from pathlib import Path

from brands import brands
from places import landmark_ids, landmarks, places, signs
from placing import Placing
from products import products
from rows import write_branch, write_lines
from species import read_species

BANK = Path(__file__).parents[1]

# The most rows of each branch. A row's vector adds 768 bytes to the package.
SPECIES = {
    "birds": 11_000,
    "mammals": 1000,
    "reptiles": 700,
    "fish": 1000,
    "invertebrates": 1200,
    "plants": 2500,
    "fungi": 200,
}
OTHERS = {brands: 3000, landmarks: 1500, signs: 400, products: 2200, places: 300}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the reference lists, as bank/README.md describes them")
    folder = parser.parse_args().folder
    placing = Placing(read_species(folder))
    taken: set[str] = set()
    for branch, most in SPECIES.items():
        write_branch(branch, placing.rows(branch), most, taken)
    for rows, most in OTHERS.items():
        write_branch(rows.__name__, rows(folder), most, taken)
    write_lines(BANK / "scientific_names.tsv", ["concept\tscientific_name", *placing.scientific_names()])
    write_lines(BANK / "proper_names.txt", landmark_ids())
    placing.print_disagreements()


if __name__ == "__main__":
    main()
