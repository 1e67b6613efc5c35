"""Model-written word lists for what spaCy's tagger and dictionary cannot tell."""


def _words(text: str) -> frozenset[str]:
    return frozenset(word.replace("_", " ") for word in text.split())


# The paper gives three examples; these are the words that its authors' code drops.
PAPER_META = _words("clipart icon illustration image logo painting photo picture portrait profile symbol thumbnail")

# Words about the picture rather than what it shows.
META = _words("""
    caption clipart dsc gif hd hdr illustration image img itap jpeg jpg oc photo photograph photography pic picture
    png portrait pov screenshot snapshot thumbnail vector x-post xpost
""")

# Nouns that name nothing on their own. They may still begin a name ("side table").
VAGUE = _words("""
    addition afternoon age amount anniversary anybody anyone anything area array assortment attempt back background
    bit bottom bunch center centre closer collection color colour corner day daytime decade detail distance dozen edge
    edit end evening everybody everyone everything example favorite favourite feedback foreground friday front fun
    group half help hour hundred id idea inch item kind lb left life lol look lot luck middle midst million minute
    moment monday month morning nothing number one other oz pair part piece place post progress question reddit rest
    right saturday series set shot side size slice somebody someone something sort stuff style sub sunday thank thing
    thought thousand thursday time today tomorrow tonight top try tuesday type update variety version view way
    wednesday week weekend while work year yesterday
""")

# Count or shape what follows "of", which is then the thing named.
QUANTITIES = VAGUE | _words("couple flock form handful herd line pack pile row stack")

COLOURS = _words("""
    beige black blond blonde blue brown crimson cyan gray green grey magenta maroon navy pink purple red tan teal
    turquoise white yellow
""")

# Describe a thing when they come before it, whatever the tagger says.
DESCRIPTIVE = COLOURS | _words("""
    adorable amazing ancient antique athletic authentic awesome bad basic beautiful bent best big bright broken
    classic clean colorful colourful common contemporary cool cracked cute damaged dark delicious different dirty diy
    dramatic empty enthusiastic entire epic exotic extraordinary famous fantastic fat favorite favourite female few
    first fluffy fresh full funny futuristic general giant gigantic gold good gorgeous great happy historic homemade
    huge iconic idyllic important large legendary little local long lovely main majestic male many mini modern much
    near new next nice old orange ordinary other own panoramic particular perfect popular pretty public rare real
    realistic recent regular romantic rustic rusty same scary scenic second several shiny short silver similar simple
    sleepy small special specific spectacular strange strong stunning sunny tall tasty temporary tiny traditional
    typical ugly unique unusual used vintage wet whole wooden worn young
""")

# Descriptive words that are things when no noun follows.
DESCRIPTIVE_NOUNS = _words("antique giant gold orange silver")

# One thing, though the word looks like the plural of another.
PLURAL_ONLY = _words("""
    acoustics athletics barracks bellows billiards binoculars briefs chaps checkers clippers clothes dungarees
    earmuffs earphones economics electronics eyeglasses forceps fries glasses goggles graphics gymnastics headphones
    headquarters jeans khakis knickers leggings mathematics nachos news outdoors outskirts overalls pajamas panties
    pants physics pincers pliers politics pyjamas scissors secateurs series shears shorts slacks species spectacles
    stairs sunglasses suspenders sweatpants tights tongs trousers tweezers underpants woods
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
    "taxis": "taxi",
    "teeth": "tooth",
    "women": "woman",
}

# Matched whole like the caller's known names, which take precedence.
SET_PHRASES = _words("""
    bangers_and_mash beer_glass champagne_glass chicken_and_waffles drill_bit fish_and_chips french_fries hot_dog
    mac_and_cheese macaroni_and_cheese mortar_and_pestle parking_lot picture_frame shot_glass swim_trunks tank_top
    wine_glass
""")
