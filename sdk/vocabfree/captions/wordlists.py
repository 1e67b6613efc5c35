"""Model-written word lists for what spaCy's tagger and dictionary cannot tell."""


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


# The paper gives three examples; these are the words that its authors' code drops.
PAPER_META = _words("clipart icon illustration image logo painting photo picture portrait profile symbol thumbnail")

# Words about the picture rather than what it shows.
META = _words("""
    clipart close-up closeup dsc gif hd hdr illustration image img jpeg jpg oc photo photograph photography pic picture
    png portrait pov screenshot snapshot thumbnail x-post xpost
""")

# Nouns that name nothing on their own. They may still begin a name ("side table").
VAGUE = _words("""
    addition afternoon age amount anniversary anybody anyone anything area array assortment attempt background bit
    bottom bunch center centre closer collection color colour corner couple day daytime decade detail distance dozen
    edge edit end evening everybody everyone everything example favorite favourite feedback foreground friday front
    fun group half help hour hundred idea inch kind lb left life lol look lot luck middle midst million minute moment
    monday month morning nothing number one other oz pair part piece place post progress question reddit rest right
    saturday series set shot side size slice somebody someone something sort stuff style sub sunday thank thing thought
    thousand thursday time today tomorrow tonight top try tuesday type update variety version view way wednesday week
    weekend while work year yesterday
""")

COLOURS = _words("""
    beige black blond blonde blue brown crimson cyan gray green grey magenta maroon pink purple red tan teal turquoise
    white yellow
""")

# Describe a thing when they come before it, whatever the tagger says.
DESCRIPTIVE = COLOURS | _words("""
    adorable amazing ancient antique authentic awesome bad basic beautiful bent best big bright broken classic clean
    colorful colourful cool cracked cute damaged dark delicious dirty diy dramatic empty epic exotic fantastic fat
    favorite favourite female first fluffy fresh funny futuristic giant gigantic good gorgeous great happy historic
    homemade huge iconic idyllic large little long lovely majestic male mini modern new nice old orange panoramic
    perfect pretty public realistic romantic rustic rusty scenic second shiny short silver simple sleepy small specific
    stunning sunny tall tasty tiny ugly used vintage wet wooden worn young
""")

# One thing, though the word looks like the plural of another.
PLURAL_ONLY = _words("""
    acoustics athletics barracks bellows billiards binoculars briefs chaps checkers clippers clothes
    dungarees earmuffs economics electronics eyeglasses forceps fries glasses goggles graphics gymnastics
    headphones earphones headquarters jeans khakis knickers leggings mathematics nachos news outdoors outskirts overalls
    pajamas panties pants physics pincers pliers politics pyjamas scissors secateurs series shears shorts slacks
    species spectacles sunglasses suspenders sweatpants tights tongs trousers tweezers underpants woods
""")

# Plurals that the dictionary lists as nouns in their own right, or reduces to the wrong word.
SINGULARS = {
    "axes": "axe",
    "bases": "base",
    "buses": "bus",
    "busses": "bus",
    "cacti": "cactus",
    "fungi": "fungus",
    "lenses": "lens",
    "men": "man",
    "oxen": "ox",
    "people": "person",
    "teeth": "tooth",
    "women": "woman",
}

# Matched whole like the caller's known names, which take precedence.
SET_PHRASES = _words("""
    bangers_and_mash beer_glass champagne_glass chicken_and_waffles drill_bit fish_and_chips french_fries hot_dog
    mac_and_cheese macaroni_and_cheese mortar_and_pestle picture_frame shot_glass swim_trunks tank_top wine_glass
""")
