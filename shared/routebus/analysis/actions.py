"""What a request wants done, and what an operation's wording says that it does."""

import re
from collections.abc import Sequence
from enum import IntEnum

from routebus.analysis.text import words


class Action(IntEnum):
    UNKNOWN = 0
    LIST = 1
    READ = 2
    CREATE = 3
    UPDATE = 4
    DELETE = 5


READS = (Action.LIST, Action.READ)
WRITES = (Action.CREATE, Action.UPDATE, Action.DELETE)

# English first; then Spanish, Portuguese, French, German and Russian.
_VERBS = {
    Action.LIST: "list enumerate browse listar enumera liste lister auflisten перечисли",
    Action.READ: """get show display view see read fetch retrieve find search look lookup query check describe
        inspect tell give print obtain download count
        muestra muestrame mostrar busca buscar obten obtener consulta dime mostre affiche montre cherche
        trouve zeige zeig suche finde покажи найди""",
    Action.CREATE: """create add make new post insert register submit publish upload send book reserve place
        start open file schedule buy purchase order
        crea crear anade agrega envia enviar compra crie criar cree creer ajoute envoie
        erstelle erstellen hinzufugen sende senden kaufe создай добавь отправь""",
    Action.UPDATE: """update edit change modify set patch put rename replace move adjust alter close reopen
        mark enable disable assign reschedule
        actualiza actualizar cambia cambiar modifica modificar edita editar atualize altere modifie
        aktualisiere aktualisieren andere andern bearbeite bearbeiten обнови измени""",
    Action.DELETE: """delete remove destroy drop erase purge wipe clear kill terminate cancel revoke discard
        uninstall unregister truncate
        elimina eliminar borra borrar cancela cancelar exclua apague supprime supprimer efface annule
        losche loschen entferne entfernen storniere stornieren удали удалить отмени""",
}
VERBS = {verb: action for action, text in _VERBS.items() for verb in words(text)}

# Chinese, Japanese and Korean verbs are found anywhere, since no space or position marks them.
_UNSPACED_VERBS = {
    Action.DELETE: "删除|刪除|移除|取消|削除|消去|取り消|キャンセル|삭제|제거|취소|지워",
    Action.UPDATE: "更新|修改|更改|変更|編集|修正|변경|수정|편집|업데이트|바꿔",
    Action.CREATE: "创建|新建|添加|发送|作成|追加|登録|送信|購入|생성|추가|등록|만들어|보내|구매",
    Action.LIST: "列出|一覧|목록",
    Action.READ: "显示|查看|查询|搜索|查找|表示|検索|取得|教えて|見せて|探して|조회|검색|보여|알려|찾아",
}
_UNSPACED = {action: re.compile(pattern) for action, pattern in _UNSPACED_VERBS.items()}

_QUESTIONS = frozenset(words("what whats which who whose when where is are does did has was were any many much"))
_LEAD_INS = frozenset(
    words("""please kindly can could would will you i we d ll want wanna need like to help me us let s lets
    hi hello hey ok okay now first then next also and finally lastly just how do should go ahead quickly
    additionally after that afterwards""")
)
_BEFORE_VERB = frozenset(words("please to you and then also kindly"))
_ALSO_NOUNS = frozenset(words("new post book place file schedule purchase order open start set patch count"))


def requested_action(text: str, said: Sequence[str]) -> Action:
    """From the verb that opens the request, else one in a verb's place. `said` is `words(text)`."""
    opening = next((at for at, word in enumerate(said) if word not in _LEAD_INS), 0)
    first = said[opening] if said else ""
    if first in VERBS:
        return VERBS[first]
    later = (
        VERBS[word]
        for at, word in enumerate(said[opening + 1 :], opening + 1)
        if word in VERBS and (said[at - 1] in _BEFORE_VERB or word not in _ENGLISH)
    )
    if first in _QUESTIONS:
        return Action.READ
    if text.isascii():
        return next(later, Action.UNKNOWN)
    found = (action for action, pattern in _UNSPACED.items() if pattern.search(text))
    return next(later, None) or next(found, Action.UNKNOWN)


_ENGLISH = frozenset(word for text in _VERBS.values() for word in re.split(r"listar|muestra|crea |actualiza|elimina", text)[0].split())


def named_action(name: Sequence[str], description: Sequence[str]) -> Action:
    """From the words of an operation's name, else the verb that opens its description."""
    verbs = [word for word in name if word in VERBS]
    sure = [word for word in verbs if word not in _ALSO_NOUNS]
    if sure:
        action = VERBS[sure[0]]
        return Action.LIST if action == Action.READ and ("list" in name or "all" in name or description[:1] == ["list"]) else action
    for word in description[:1]:
        for form in (word, word.removesuffix("s"), word.removesuffix("es")):
            if form in VERBS:
                return VERBS[form]
    return Action.UNKNOWN
