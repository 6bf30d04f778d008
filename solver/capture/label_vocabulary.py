"""The words that labs put in their labels, and the places on the body that those name. It is model-labelled.

A place is a part of the body or a landmark, as `labeling/inference/named_skin.py` has them. In the tables, a row is
what the words mean, a colon, and the words. A word that ends in * may go on with any letters, as an inflection does.
"""

# A word that names several places may mean any of them. Beside English there are Latin, French, German, Spanish and
# Italian words, and the codes of Vicon, the ISB, the Istituto Ortopedico Rizzoli, Motek and OpenSim's examples.
_PLACES = """
    head: head hd hea tete kopf cabeza testa skull helmet cap hat ear tragus auricul* temple temp glass* goggle*
    head: chin nose nasion sellion cheek* jaw eye glabell* brow eyebrow* eyelid* lip mouth nostril* mandib* menton
    head: zyg zygom* mastoid* schlaefe schlafe
    forehead: forehead stirn
    head_top: vertex ariel
    head_back: occip* occ hinterkopf
    neck: neck cou hals nuque cuello collo
    trunk: trunk torso thorax thx trx tronc tronco rumpf chest poitrine brust pecho rib ribs abdom*
    trunk: belly navel nave umbilic*
    jugular_notch mid_sternum xiphoid: stern* ster strn str brustbein esternon
    jugular_notch: jugul* manub* man ij sjn snj suprastern* notch incisura
    xiphoid: xiph* xyph* xifo* xip xyp px sxs
    c7 t2 t5 t8 t10 t12 l3 sacrum: spine spinal spinous vertebra* thoracic
    t12 l3 sacrum: lumb*
    clavicle: clavic* clav cla collar*
    scapula: scapul* scap sca omoplat* pala
    shoulder: should* shld* sho shl epaule schulter hombro spalla
    acromion: acrom* acro acr ac sae saj cap
    acromial_angle: saa
    scapula_tip: sia
    scapula_root: srs
    upper_arm: upperarm uparm uarm uar upa ua humer* hum bicep* tricep* delt* oberarm
    upper_arm forearm: arm ar bras brazo braccio brach*
    forearm: forearm lowerarm lowarm farm frm fra fa avantbras unterarm antebrazo avambraccio
    forearm: antebrach* faradius faulna fasuperior
    elbow: elbow elb el coude ellbogen ellenbogen codo gomito
    elbow knee: epicon* epic epi condyl* cond
    elbow_outer: hle lhe lee radialhead
    elbow_inner: hme mhe mee epitro*
    olecranon: olecr* olec ole uoa
    forearm wrist: radius radial radio rad ulna* uln cubit*
    wrist: wrist wri wr wra wrb poignet handgelenk muneca polso styl* sty
    wrist_radial: rsp rs
    wrist_ulnar: usp uhe us
    wrist hand: carp* car
    hand: hand han hnd hn main mano glove* palm fin knuckle* metac* mcp mc hm hmh
    hand fingers: finger* index thumb pinky doigt pouce daumen
    pelvis: pelv* pel pv waist wt bassin becken pelvi bacino
    pelvis trochanter: hip hips hanche huefte hufte cadera anca
    asis psis: iliacspine
    asis: asis asi ias sias eias
    psis: psis psi ips sips eips
    sacrum: sacr* sac kreuzbein
    waist_side: iliac* ilia ilcr crest crete beckenkamm icr ict
    trochanter: troch* troc tro trc grt gt gtr ftc
    thigh: thigh* thi thg th upperleg upleg ul ule femur femor* fem cuisse oberschenkel muslo coscia quad* hamstring*
    thigh shank: leg jamb* bein pierna gamba
    knee: knee kne kn kni genou knie rodilla ginocchio
    patella: patell* kneecap pat suppat
    knee_outer: fle lfe lfc lek
    knee_inner: fme mfe mfc mek
    shank: shank shin shn shk sk lowerleg lowleg ll lle tibia* tib tb calf mollet unterschenkel
    shank: tiap tiad tilat ati schienbein wade
    shank heel: achill* ach
    shank shoulder: sh sha
    shank fibula_head: fibul* fib peron*
    fibula_head: fax hfb
    tibial_tuberosity: tuberos* tub ttc ttb
    ankle: ankle ank mall* mal cheville knoechel knochel sprunggelenk tobillo caviglia
    ankle_outer: fal lma lm
    ankle_inner: tam mma mm
    foot: foot foo ft shoe boot skate pied fuss pie piede navic* nav tars* tar instep midfoot forefoot
    heel: heel hee hel calc* cal talon ferse tallone fcc lca pca cpg
    toes: toe toes hallux hlx orteil zeh zehe metat* mt mth mtp fm mfh smh vmh
    toes hand: meta met
"""
# These say which way the skin faces.
_FACINGS = """
    lateral: later* lat outer out ext extern*
    medial: medial* med inner in int intern*
    radial: radius radial radio rad
    ulnar: ulna* uln cubit*
    front: front* fro anter* ant avant vorne
    back: back bac bak rear poster* post pos dos arriere hinten
"""
_SIDES = """
    left: left lft lt gauche links li izq* sinistr* sx
    right: right rgt rt droit* rechts re derech* der destr* dx
"""
# What a left label has where its twin has the right one. The longer come first, as they hold the shorter.
SIDE_PAIRS = (
    ("left", "right"),
    ("gauche", "droite"),
    ("gauche", "droit"),
    ("links", "rechts"),
    ("izquierd", "derech"),
    ("sinistr", "destr"),
    ("izq", "der"),
    ("lft", "rgt"),
    ("sx", "dx"),
    ("l", "r"),
    ("g", "d"),
)
# These may stand among the others, and say nothing that the labeler uses.
OTHER_WORDS = """
    up upper upp top high sup* low lower down bottom bot inf* prox* dist* mid middle side tip big small little
    first second third fourth fifth bar wand cluster marker
"""
WHOLE_WORDS = ("ul", "ll", "lm", "mm", "rs", "us", "li", "re")  # these are too common inside other codes to count there
BACK_WORDS = ("back", "bac", "bak")  # without another place, these name the trunk
# Things have these too, as in ClubHead and TableLeg.
EVERYDAY_WORDS = ("head", "neck", "arm", "elbow", "wrist", "hand", "leg", "foot", "heel", "toe", "cap")

# The letters that stand for a word only where another label differs in them alone, as EPICl does from EPICm.
TWIN_LETTERS = {
    ("l", "r"): ("left", "right"),
    ("g", "d"): ("left", "right"),
    ("l", "m"): ("lateral", "medial"),
    ("f", "b"): ("front", "back"),
}


def _by_word(table: str) -> dict[str, tuple[str, ...]]:
    meanings: dict[str, tuple[str, ...]] = {}
    for row in table.strip().splitlines():
        meant, words = row.split(":")
        for word in words.split():
            meanings[word] = (*meanings.get(word, ()), *meant.split())
    return meanings


PLACE_WORDS = _by_word(_PLACES)
FACING_WORDS = _by_word(_FACINGS)
SIDE_WORDS = _by_word(_SIDES)
